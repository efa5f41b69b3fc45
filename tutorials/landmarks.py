# %% [markdown]
# # Fit landmarks one by one
#
# Each observation narrows the posterior. Here a hand is predicted from its wrist and fingertips, one after another.

# %%
import matplotlib.pyplot as plt

import shapemodel as sm

*examples, truth = sm.datasets.hands(31).values()
vertices = {"wrist": 0, "radial wrist": 224, "middle": 112, "thumb": 192, "little": 32, "index": 152, "ring": 72}


def extract_landmarks(hand):
    return {name: hand.points[index] for name, index in vertices.items()}


landmarks = {str(index): extract_landmarks(hand) for index, hand in enumerate(examples)}
model = sm.build_model(examples, corresponded=True, landmarks=landmarks)

# %% [markdown]
# Two landmarks determine a pose in the plane. With `pose=` given, one is enough.

# %%
first, second, *remaining = (sm.LandmarkLikelihood({name: point}) for name, point in extract_landmarks(truth).items())
posteriors = [sm.fit(model, first * second, rng=0)]

# %% [markdown]
# `update` gives the same posterior as fitting all previous observations at once, in any order.

# %%
for landmark in remaining:
    posteriors.append(posteriors[-1].update(landmark))

figure, panels = plt.subplots(2, 3, figsize=(12, 9), layout="constrained")
for count, (panel, posterior) in enumerate(zip(panels.flat, posteriors, strict=True), start=2):
    half_width = posterior.band(0.9).half_width.mean() / truth.radius
    print(f"{count} landmarks: the 90% band is ±{half_width:.1%} of the radius")
    sm.plot.posterior(posterior, truth=truth, ax=panel).set_title(f"{count} landmarks")
figure.savefig("landmarks.png")
