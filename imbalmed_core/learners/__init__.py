"""scikit-learn estimators from the papers."""
