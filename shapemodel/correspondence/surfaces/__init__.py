"""Surface correspondence: a template, learned from the set, is registered non-rigidly to each specimen."""
