"""`ShapeModel`, its low-rank Gaussian process, and principal component analysis."""
