"""Data files as moderators have them: JSON, tables and the exports of platforms."""
