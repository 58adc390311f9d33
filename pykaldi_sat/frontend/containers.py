"""What the headers of audio files claim, set against the bytes that are there.

libsndfile reads most cut files without a word, the first of several joined ones, and some streamed ones as empty.
"""

import math
import re
from dataclasses import dataclass
from mmap import mmap
from typing import Literal

from pykaldi_sat.errors import InputError, require

Bytes = bytes | mmap

CUT_CURE = "copy the file again or, if there is no more of it, convert it to WAV with ffmpeg"

_UNKNOWN_SIZE = 0x7E000000  # a program that writes into a pipe claims about this much or more, or 0
_LOOK_AHEAD = 1024  # bytes
_MP3_TAGS = re.compile(rb"Xing|Info")
_TRAILER = re.compile(rb"\0*(\Z|ID3|TAG|APETAGEX)|\0?[A-Za-z_][\w ]{3}(?:...\0|\0...)", re.DOTALL)  # a tag or a chunk


@dataclass(frozen=True)
class _Chunks:
    """The layout of a format that is a row of chunks, each with a name and a size."""

    order: Literal["little", "big"]
    first: int = 12  # where the chunks begin
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counted_header: int = 0  # bytes of a chunk's header that its size includes


_LAYOUTS = {
    b"RIFF": _Chunks("little"),
    b"RIFX": _Chunks("big"),
    b"RF64": _Chunks("little"),
    b"FORM": _Chunks("big"),  # AIFF and SVX
    b"caff": _Chunks("big", first=8, size_bytes=8, alignment=1),
    b"riff": _Chunks("little", first=40, name_bytes=16, size_bytes=8, alignment=8, counted_header=24),  # W64
}


def with_true_size(data: Bytes, where: str, piped: bool = False) -> Bytes:
    """The file with a header that states its real size: `data` itself if it does. Cut and joined files are refused.

    `piped` data may fall slightly short, since a converter must write the header before it knows the length.
    """
    magic = data[:4]
    if magic in _LAYOUTS:
        return _mend_chunks(data, _LAYOUTS[magic], where, piped)
    if magic in (b".snd", b"dns."):
        start, size = (int.from_bytes(data[at : at + 4], "big" if magic == b".snd" else "little") for at in (4, 8))
        _check_size(data, start, size, where, piped)
    elif magic == b"NIST":
        require(
            b"shorten" not in data[:1024],
            f"{where} is compressed by shorten; write 'sph2pipe -f wav FILE |' as a pipe in wav.scp",
        )
        fields = dict(re.findall(rb"(sample_count|channel_count|sample_n_bytes) -\w+ (\d+)", data[:1024]))
        _check_size(data, 1024, math.prod(map(int, fields.values())), where, piped)
    elif magic[:2] == b"\xf0\x7e":  # SDS: a header and then whole packets
        require(len(data) % 127 == 21, f"{where} is cut short or damaged; {CUT_CURE}")
    elif magic == b"OggS":
        _check_pages(data, where)
    else:
        _check_mp3(data, where)
    return data


def after_id3(data: Bytes, start: int = 0) -> int:
    """Where the ID3 tags at `start` end."""
    while data[start : start + 3] in (b"ID3", b"TAG"):
        size = sum(byte << 7 * place for place, byte in enumerate(data[start + 6 : start + 10][::-1]))
        start += 10 + size if data[start : start + 3] == b"ID3" else 128
    return start


def require_single(is_single: object, where: str) -> None:
    require(is_single, f"{where} holds a second header, as files joined by cat do; write one WAV with sox or ffmpeg")


def _check_size(data: Bytes, start: int, size: int, where: str, piped: bool) -> None:
    """The header claims `size` bytes of audio from `start` on."""
    require_single(
        data[:4] not in (data[start : start + 4], data[start + size : start + size + 12].lstrip(b"\0")[:4]), where
    )
    present = len(data) - start
    slack = min(size // 10, 10_000 + size // 200) if piped else 0  # sox misjudges an MP3 by a frame or two
    require(
        size <= present + slack or _is_unknown(size),
        f"{where} is cut short, {max(present, 0)} bytes of {size}; {CUT_CURE}",
    )


def _is_unknown(size: int) -> bool:
    return size <= 0 or _UNKNOWN_SIZE <= size < 1 << 32 or size >= 1 << 62


def _mend_chunks(data: Bytes, layout: _Chunks, where: str, piped: bool) -> Bytes:
    position, header = layout.first, layout.name_bytes + layout.size_bytes
    while position + header <= len(data):
        start = position + header
        is_audio = data[position : position + 4] in (b"data", b"SSND", b"BODY")
        field = slice(28, 36) if is_audio and data[:4] == b"RF64" else slice(position + layout.name_bytes, start)
        size = int.from_bytes(data[field], layout.order) - layout.counted_header
        if is_audio:
            break
        position = start + max(size, 0) + -size % layout.alignment
    else:
        raise InputError(f"{where} is cut short within its header; copy the file again")
    _check_size(data, start, size, where, piped)
    present, after = len(data) - start, data[start + size : start + size + _LOOK_AHEAD]
    if 0 < size <= present and (len(after) < _LOOK_AHEAD or _TRAILER.match(after)):  # or else the samples go on
        return data
    true_size = min(present + layout.counted_header, (1 << 8 * (field.stop - field.start)) - 1)
    return data[: field.start] + true_size.to_bytes(field.stop - field.start, layout.order) + data[field.stop :]


def _check_pages(data: Bytes, where: str) -> None:
    """An Ogg file is a row of pages. Those that open a stream come first, unless files were joined."""
    position, has_begun = 0, False
    while data[position : position + 4] == b"OggS" and position + 27 <= len(data):
        opens, segments = data[position + 5] & 2, data[position + 26]
        require_single(not (opens and has_begun), where)
        has_begun |= not opens
        position += 27 + segments + sum(data[position + 27 : position + 27 + segments])
    require(after_id3(data, position) == len(data), f"{where} is cut short or damaged; {CUT_CURE}")


def _check_mp3(data: Bytes, where: str) -> None:
    """The first frame of an MP3 file may give the size of them all, and a decoder stops there."""
    start = after_id3(data)
    frame = data[start : start + 64]
    if frame[:1] == b"\xff" and (tag := _MP3_TAGS.search(frame)):
        flags, _, size = (int.from_bytes(frame[at : at + 4]) for at in range(tag.end(), tag.end() + 12, 4))
        end = after_id3(data, start + size)
        require_single(flags & 3 != 3 or not size or data[end : end + 2] < b"\xff\xe0", where)
