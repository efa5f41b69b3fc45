"""Statistics of shape: principal component scores, outliers, linear models, asymmetry, PLS and classification."""
