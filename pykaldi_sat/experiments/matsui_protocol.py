"""The cases of Matsui and Aikawa's Table 1, cut from a protocol whose speakers enrol on several sessions."""

from collections import defaultdict
from pathlib import Path

from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.errors import require
from pykaldi_sat.experiments.comparison import Comparison
from pykaldi_sat.experiments.protocol import Clip, Condition, ProtocolWriter
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map, write_map

CASES = "XABCDE"  # case X enrols on one session, A on two, and so on; each is tested on the next
LATEST = "-latest"  # ends the name of a condition that enrols on the case's last session only
ROTATED = "held-out-"  # begins the name of a condition that is the source protocol's own
_FEWEST_CUSTOMERS = 5


def write_matsui_protocol(source: Path, target: Path) -> None:
    """Customers are the speakers enrolled on several sessions, and all other tested speakers are impostors."""
    study = Comparison(source, source)
    multi = [
        c
        for c in study.conditions.values()
        if any(len(u.sessions) > 1 for u in study.data[c.enroll].units("speaker").values())
    ]
    require(multi, f"no speaker of {source} is enrolled on two sessions, so there are no session biases to study")
    audio, sexes = {}, {}

    def clips(name: str) -> list[Clip]:
        data = study.data[name]
        audio.update(read_map(data.path / "wav.scp"))
        people = {speaker: str(study.people[name, speaker]) for speaker in data.utt2spk.values()}
        sexes.update({people[speaker]: sex for speaker, sex in data.sexes.items() if speaker in people})
        return [
            Clip(
                key,
                speaker,
                people[speaker],
                f"{people[speaker]}-{data.session_names[key]}",
                s.recording,
                s.start,
                s.end,
            )
            for key, speaker in data.utt2spk.items()
            for s in [data.segments[key]]
        ]

    enrolled = {condition: clips(condition.enroll) for condition in multi}
    tests = clips(multi[0].test)
    sessions: dict[str, dict[str, dict[str, Clip]]] = defaultdict(lambda: defaultdict(dict))
    for clip in (clip for own in enrolled.values() for clip in own):
        sessions[clip.person][clip.session][clip.key] = clip
    for clip in tests:  # a session that is only ever tested can still be the last
        if clip.person in sessions:
            sessions[clip.person].setdefault(clip.session, {})
    history = {person: sorted(own, key=lambda name: (not own[name], name)) for person, own in sessions.items()}

    writer = ProtocolWriter(target, audio, sexes if sexes.keys() >= {clip.person for clip in tests} else {})
    impostors = [clip for clip in tests if clip.person not in sessions]
    require(impostors, f"every tested speaker of {source} is a customer, and the paper's impostors are not; add some")
    for count, case in enumerate(CASES, 1):
        customers = {p: names for p, names in history.items() if len(names) > count and sessions[p][names[count - 1]]}
        if len(customers) < _FEWEST_CUSTOMERS:
            break
        following = {names[count] for names in customers.values()}
        tested = impostors + [clip for clip in tests if clip.session in following]
        for name, first in {case: 0, **({case + LATEST: count - 1} if count > 1 else {})}.items():
            enroll = [c for p, names in customers.items() for s in names[first:count] for c in sessions[p][s].values()]
            writer.add_condition(
                Condition(name, f"enroll_{name}", "test"), enroll, tests, tested, known_impostors=False
            )
    for number, enroll in enumerate(enrolled.values(), 1):
        used, name = {clip.session for clip in enroll}, f"{ROTATED}{number}"
        writer.add_condition(
            Condition(name, f"enroll_{name}", "test"), enroll, tests, (c for c in tests if c.session not in used)
        )

    copy_data(DataDir(source / "data" / "train"), target / "data" / "train", without=("feats.scp", "vad.scp"))
    if study.books:
        named = (clip.session for own in (tests, *enrolled.values()) for clip in own)
        write_map(target / "session2book", {name: study.books.get(name.partition("-")[2], name) for name in named})
    writer.finish()
