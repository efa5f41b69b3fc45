# %% [markdown]
# # Segment a volume
#
# From volumes of its examples, a surface model learns the appearance of its boundary, and then segments the structure
# in a new volume without an initial pose. The volumes here are synthetic, and their surfaces already correspond. For
# your own data, start with
#
#     volumes = sm.read_images("images")
#     model = sm.build_model(sm.read_shapes("labels", images=volumes))

# %%
import matplotlib.pyplot as plt

import shapemodel as sm

surfaces, volumes = sm.datasets.render_volumes(sm.datasets.knobbed_surfaces(9, resolution=500), size=(44, 44, 44))
_, truth = surfaces.popitem()
model = sm.build_model(surfaces, corresponded=True, rank=50)
profiles = sm.learn_profiles(model, volumes)

# %% [markdown]
# Render the held-out surface into a larger field of view, and fit it. `fit` searches the whole volume.

# %%
spacing = next(iter(volumes.values())).grid.mean_spacing
truth = truth.with_points(truth.points + spacing * 25)
volume = sm.datasets.render_volume(truth, size=(80, 80, 80), spacing=spacing, rng=1)

posterior = sm.fit(model, sm.ImageLikelihood(volume, profiles), rng=0)
print(posterior)
sm.plot.slices(posterior, volume, truth=truth)

# %% [markdown]
# The mask and the probability map are on the grid of the volume. The volume interval is calibrated by cross-validation
# on the examples.

# %%
segmentation = sm.compute_segmentation(posterior)
lower, upper = posterior.interval("volume")
print(f"volume of the mask: {segmentation.mask.sum() * spacing**3:.0f}; 90% interval: {lower:.0f} to {upper:.0f}")
print(f"uncertain voxels: {((segmentation.probability > 0.05) & (segmentation.probability < 0.95)).sum()}")
plt.show()
