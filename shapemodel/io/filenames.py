"""Conversion between specimen ids and file names."""

import re
import unicodedata
import zlib
from collections.abc import Iterable
from urllib.parse import unquote

_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|^~(?=\$)|[. ]$|%(?=[0-9A-F]{2})')
_WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.I)
_MAX_STEM_BYTES = 200  # file systems allow 255, including the suffix


def assign_file_stems(ids: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """Map each id to a portable file stem that differs from the others, and from `reserved`, in more than case.

    Unsafe characters are percent-encoded (`a/b` becomes `a%2Fb`), as is the first letter of a stem that is in use;
    `decode_file_stem` reverses both. A stem that is too long or still in use gets a `~` suffix and cannot be decoded.
    """
    preferred_stems = {specimen_id: _truncate_stem(_encode_id(specimen_id)) for specimen_id in ids}
    preferred_keys = {stem.casefold() for stem in preferred_stems.values()}
    used_keys = {stem.casefold() for stem in reserved}
    stems = {}
    for specimen_id, preferred in preferred_stems.items():
        stem = _encode_first_letter(preferred) if preferred.casefold() in used_keys else preferred
        counter = 1
        while not stem or stem.casefold() in used_keys or (counter > 1 and stem.casefold() in preferred_keys):
            counter += 1
            stem = f"{preferred}~{counter}"
        used_keys.add(stem.casefold())
        stems[specimen_id] = stem
    return stems


def decode_file_stem(stem: str) -> str:
    """Return the id that a file stem encodes."""
    stem = unicodedata.normalize("NFC", stem)  # macOS may store file names decomposed
    if "%" not in stem:
        return stem
    encoded = _encode_id(specimen_id := unquote(stem))
    return specimen_id if stem in (encoded, _encode_first_letter(encoded)) else stem


def _encode_id(specimen_id: str) -> str:
    stem = _UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", specimen_id)
    return _encode_first_letter(stem) if _WINDOWS_DEVICE_NAME.match(stem) else stem


def _encode_first_letter(stem: str) -> str:
    return re.sub(r"^\w", lambda match: "%" + match[0].encode().hex("%").upper(), stem)


def _truncate_stem(stem: str) -> str:
    """Limit the length of `stem`, with a checksum that distinguishes stems with a common prefix."""
    data = stem.encode(errors="replace")
    if len(data) <= _MAX_STEM_BYTES:
        return data.decode()
    return f"{data[:_MAX_STEM_BYTES].decode(errors='ignore')}~{zlib.crc32(data):08x}"
