"""Images and volumes, their grids and pyramids, interpolation, cameras and rasterisation."""
