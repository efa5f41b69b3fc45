# %% [markdown]
# # Fit a model to a photograph
#
# From images of its examples, a model learns the appearance of its boundary, and then locates the shape in a new image
# without an initial pose. The images here are synthetic. For your own, call `sm.read_shapes` and `sm.read_images` on
# directories whose files have the same names.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shapemodel as sm

outlines, images = sm.datasets.photographs(sm.datasets.hands(13, per_segment=2), size=(180, 220))
target_id, truth = outlines.popitem()
pixels = images.pop(target_id).pixels

TIP_INDEX = 36  # the tip of the ring finger
landmarks = {specimen_id: {"ring finger": outline.points[TIP_INDEX]} for specimen_id, outline in outlines.items()}
model = sm.build_model(outlines, corresponded=True, landmarks=landmarks)
profiles = sm.learn_profiles(model, images)

# %% [markdown]
# Fit the image. The posterior draws also give each pixel's probability of being inside the outline.

# %%
posterior = sm.fit(model, sm.ImageLikelihood(pixels, profiles), rng=0)
print(posterior)

_, (left_ax, right_ax) = plt.subplots(1, 2, figsize=(10, 4))
sm.plot.posterior(posterior, image=pixels, ax=left_ax)
right_ax.imshow(sm.compute_segmentation(posterior).probability, cmap="gray")

# %% [markdown]
# Occlude some fingers. The fit is flagged as poor, and the model predicts the occluded part, with a wider band. A
# landmark on the occluded fingertip narrows the band again.

# %%
rows, columns = np.indices(pixels.shape[:2])
x, y = truth.points[TIP_INDEX]
occluded_pixels = np.where(np.hypot(columns - x, rows - y)[..., None] < 0.8 * truth.radius, 0.4, pixels)

occluded_fit = sm.fit(model, sm.ImageLikelihood(occluded_pixels, profiles), rng=0)
landmark_fit = occluded_fit.update(sm.LandmarkLikelihood({"ring finger": (x, y)}, noise=0.5))
print(occluded_fit.summary()["complaints"])

_, axes = plt.subplots(1, 2, figsize=(10, 4))
for ax, fit in zip(axes, (occluded_fit, landmark_fit), strict=True):
    sm.plot.posterior(fit, image=occluded_pixels, ax=ax)
    print(f"half-width at the fingertip: {fit.band(0.9).half_width[TIP_INDEX]:.1f} pixels")
plt.show()
