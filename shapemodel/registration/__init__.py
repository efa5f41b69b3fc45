"""Registration of a shape model to observed points: Gauss-Newton on pose and coefficients, and its initialisation."""
