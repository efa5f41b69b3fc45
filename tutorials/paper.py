# %% [markdown]
# # The bumps and hands of the MDL paper
#
# Hladůvka and Bühler tested their method on a box with a sliding bump, and on hands. Here both are generated, so the
# true correspondence is known: point i of every specimen matches.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shapemodel as sm
from shapemodel.datasets.bumps import bumps
from shapemodel.datasets.hands import hands
from shapemodel.geometry.polyline import resample
from shapemodel.model.pca import principal_components

# %% [markdown]
# ## One true mode
#
# Only the bump's position varies. Points spaced uniformly by arc length slide over the bump, so their first mode
# distorts it. The paper's warps remove most of that error with two weights each, and the default removes the rest.

# %%
boxes = bumps()
results = {
    "Arc length": sm.correspond({name: resample(box, 128) for name, box in boxes.items()}, corresponded=True),
    "Bernstein, 2 weights": sm.correspond(boxes, method="bernstein", weights=2),
    "Default": sm.correspond(boxes),
}


def draw_mode(axes, result, mode, label):
    components = principal_components(result.aligned)
    step = 2 * np.sqrt(components.variances[mode]) * components.components[mode]
    for points, colour in [(components.mean, "0.7"), (components.mean - step, "C0"), (components.mean + step, "C1")]:
        axes.plot(*points.T, color=colour)
    axes.set(title=f"{label}: {components.shares[mode]:.1%}", aspect=1)
    axes.axis("off")


figure, row = plt.subplots(1, 3, figsize=(11, 2.4), layout="constrained")
for axes, (label, result) in zip(row, results.items(), strict=True):
    draw_mode(axes, result, 0, label)

# %% [markdown]
# ## Hands
#
# The result has the warps, the description length by iteration, and each specimen's term of it. An unusual or
# mismatched specimen has a large term.

# %%
result = sm.correspond(hands())
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
left.plot((result.warps - result.warps.mean(axis=0)).T, linewidth=0.7)
left.set(xlabel="Point", ylabel="Deviation from the mean warp")
middle.plot(result.description_lengths)
middle.set(xlabel="Iteration", ylabel="Description length")
right.barh(result.ids, result.quality["description_length"])
right.set(xlabel="Description length")

figure, row = plt.subplots(1, 4, figsize=(11, 3.4), layout="constrained")
for mode, axes in enumerate(row):
    draw_mode(axes, result, mode, f"Mode {mode + 1}")

# %% [markdown]
# ## New hands
#
# They are matched to the fixed set. Point 112 of a generated hand is the tip of its middle finger, so the nearest
# corresponding point should have about the same index in each.

# %%
new_hands = hands(5, rng=1)
for name, matched in sm.correspond_to(result.aligned, new_hands).aligned.originals().items():
    print(name, np.linalg.norm(matched.points - new_hands[name].points[112], axis=1).argmin())

plt.show()
