"""Bundled and synthetic data."""

from shapemodel.datasets.bumps import bumps
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.datasets.synthetic_images import photograph, photographs
from shapemodel.datasets.synthetic_volumes import render_volume, render_volumes
from shapemodel.datasets.trilobites import load_trilobites

__all__ = [
    "bumps",
    "hands",
    "knobbed_surfaces",
    "load_trilobites",
    "photograph",
    "photographs",
    "render_volume",
    "render_volumes",
]
