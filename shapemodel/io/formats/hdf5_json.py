"""The HDF Group's JSON encoding of an HDF5 file, which Scalismo writes from version 0.92."""

from typing import Any

import numpy as np


class Group:
    """A group of a JSON `document`, with the subset of h5py's interface that reading a model requires."""

    def __init__(self, document: dict[str, Any], group_id: str) -> None:
        self._document = document
        self._links = {link["title"]: link for link in document["groups"][group_id].get("links", [])}

    def keys(self) -> list[str]:
        return list(self._links)

    def __contains__(self, name: str) -> bool:
        return name in self._links

    def __getitem__(self, name: str) -> Any:
        link = self._links[name]
        if link["collection"] == "groups":
            return Group(self._document, link["id"])
        return np.array(self._document["datasets"][link["id"]]["value"])
