"""What a system needs of its data, judged before any work is done."""

from collections.abc import Iterator, Sequence

from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.corpus.vectors import vector_table_of
from pykaldi_sat.kaldi.data_dir import VECTOR_TABLES
from pykaldi_sat.systems.definitions import Catalogue, Definition
from pykaldi_sat.systems.family import ComponentSettings, Need
from pykaldi_sat.systems.folds import FEWEST_SPEAKERS, speakers_to_hold_out


def needs_of(definition: Definition, catalogue: Catalogue, train: Survey, others: Sequence[Survey] = ()) -> list[Need]:
    """Each need once, whether it is met or not. `others` are the sets that the system will enrol and test."""
    needs = []
    if definition.fusion:
        found = len(speakers_to_hold_out(train.data))
        cure = f"add some, or use {next(iter(definition.components))}, which is not calibrated"
        what = f"{FEWEST_SPEAKERS} speakers with two sessions"
        needs.append(Need(what, found >= FEWEST_SPEAKERS, f"{train.data.path} has {found} to calibrate on; {cure}"))
    for settings in definition.components.values():
        needs += settings.needs(train)
        if settings.reads_vectors:
            needs += _vector_needs(train, others)
        else:
            needs += _audio_needs(settings, catalogue, train, [train, *others])
    unmet = {need.what: need for need in reversed(needs) if not need.is_met}  # the first of each
    return list({need.what: unmet.get(need.what, need) for need in needs}.values())


def first_lack(name: str, needs: Sequence[Need]) -> str:
    """One line with the cause and the cure, or nothing if the system can run."""
    return next((f"{name} needs {need.what}, but {need.otherwise}" for need in needs if not need.is_met), "")


def _vector_needs(train: Survey, others: Sequence[Survey]) -> Iterator[Need]:
    table, cure = vector_table_of(train.data), "add it, or give a network with --extractor MODEL.onnx"
    for data in (own.data for own in [train, *others]):
        lack = f"{data.path} has no {table or ' or '.join(VECTOR_TABLES)}; {cure}"
        yield Need("a network or ready vectors", bool(table) and data.has(table), lack)


def _audio_needs(
    settings: ComponentSettings, catalogue: Catalogue, train: Survey, surveys: Sequence[Survey]
) -> Iterator[Need]:
    """Of the sets whose audio the component will analyse."""
    for own in surveys:
        if own.has_only_vectors:
            yield Need("audio or features", False, f"{own.data.path} has only vectors; add wav.scp, or use neural")
    heard = [own for own in surveys if not (settings.given_features and own.data.has("feats.scp")) and own.audio]
    if train not in heard:  # the front end is then that of the given features
        return
    cepstra = catalogue.analysis(settings, train.working_rate).cepstra
    rate = round(cepstra.sample_frequency) if cepstra and not cepstra.allow_upsample else 0
    what = f"mono audio of {rate} Hz or more" if rate else "mono audio"
    for survey in heard:
        unchosen = {segment.recording for segment in survey.data.segments.values() if segment.channel is None}
        for key, info in survey.audio.items():
            if info.rate < rate:
                cure = f"remove it, or put --sample-frequency={info.rate} in conf/{settings.front_end}.conf"
                yield Need(what, False, f"{survey.where(key)} has {info.rate} Hz; {cure}")
                return
            if info.channels > 1 and key in unchosen and not (cepstra and cepstra.channel >= 0):
                cure = "choose one by a pipe in wav.scp, such as 'sox FILE -t wav - remix 1 |'"
                yield Need(what, False, f"{survey.where(key)} has {info.channels} channels; {cure}")
                return
    yield Need(what, True)
