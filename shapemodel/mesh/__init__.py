"""Mesh topology, repair, decimation and remeshing."""
