"""Detection and repair of data-entry errors in a set of specimens, and imputation of missing landmarks."""
