"""Figures of curves, point sets and surfaces.

Each function draws on the matplotlib axes `ax`, or on a new figure, and returns the axes. 3D shapes are projected
orthographically from `view=(elevation, azimuth)`, in degrees; the default is close to their smallest principal axis.
In figures of landmark configurations, `links` are pairs of landmark names or 1-based numbers to connect by lines; the
default is the links stored with the examples.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
