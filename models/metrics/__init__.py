"""How good scores are: figures with intervals, corpus statistics and cross-validation.

scikit-learn and SciPy take seconds to load, so only the functions that need labels import them.
"""
