"""Published methods that run only in `compare` and `evaluate --folds`: no model file holds them."""
