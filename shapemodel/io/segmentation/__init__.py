"""Conversion of the pixels and voxels of segmentations to labels and outlines."""
