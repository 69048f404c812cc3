"""The published methods: word filters, whole-document models, and studies that compare them."""
