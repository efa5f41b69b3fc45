"""Colours, markers and line styles. The categorical colours are Okabe and Ito's colour-blind-safe palette."""

BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLACK, GREY, LIGHT_GREY, SURFACE_COLOUR = "#222222", "#8C8C8C", "#D4D4D4", "#E6DFD0"

GROUP_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
PART_COLOURS = (SURFACE_COLOUR, "#9CCBEA", "#F2B98C", "#9AD6C0", "#E3B7D0", "#F0E49A")  # light enough to show shading

SEQUENTIAL, DIVERGING, SINGLE_HUE = "viridis", "RdBu_r", "Blues"  # names of matplotlib colormaps

_MARKERS = "os^DvPX*"  # coprime in number to GROUP_COLOURS, which gives 56 distinct combinations
_LINE_STYLES = ("-", "--", ":", "-.")


def get_colour(group_index: int) -> str:
    return GROUP_COLOURS[group_index % len(GROUP_COLOURS)]


def get_marker(group_index: int) -> str:
    return _MARKERS[group_index % len(_MARKERS)]


def get_line_style(group_index: int) -> str:
    """Return a line style that changes each time `get_colour` starts a new cycle."""
    return _LINE_STYLES[group_index // len(GROUP_COLOURS) % len(_LINE_STYLES)]
