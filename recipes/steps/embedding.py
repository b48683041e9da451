"""From a recording's audio to an embedding for each of its segments, by sherpa-onnx."""

import io
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sherpa_onnx
import soundfile
from audio_lists import Recording, Segment

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.inputs import unusable_row
from daadapt.io.streams.files import open_input
from daadapt.threads import thread_count

SHORTEST_SECONDS = 0.5
LONGEST_PIECE_SECONDS = 60  # a network's memory grows with the length of its input
SILENCE = 3e-4  # a standard deviation of -70 dB of full scale


class Utterance(NamedTuple):
    """It has a vector, or else a fault."""

    name: str
    fault: str = ""
    vector: Floats | None = None
    seconds: float = 0.0
    channels: int = 0


class Extractor:
    def __init__(self, model: str) -> None:
        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model, num_threads=thread_count())
        try:
            self._network = sherpa_onnx.SpeakerEmbeddingExtractor(config)
        except RuntimeError as error:
            raise DaadaptError(f"sherpa-onnx cannot load {model}: {error}") from error

    def utterances(self, recording: Recording) -> list[Utterance]:
        try:
            with _opened(recording.place) as audio:
                return [self._utterance(audio, segment) for segment in recording.segments]
        except (DaadaptError, soundfile.SoundFileError) as error:
            fault = " ".join(f"unreadable: {error}".split())
            return [Utterance(segment.utterance, fault) for segment in recording.segments]

    def _utterance(self, audio: soundfile.SoundFile, segment: Segment) -> Utterance:
        rate, name = audio.samplerate, segment.utterance
        start, end = (round(min(time * rate, audio.frames)) for time in segment[1:])
        if (seconds := (end - start) / rate) < SHORTEST_SECONDS:
            return Utterance(name, f"too short: {seconds:.2f} s")
        vectors = [self._vector(samples, rate) for samples in _audible_pieces(audio, start, end)]
        if not vectors:
            return Utterance(name, "silent")
        if found := unusable_row(np.array(vectors)):
            return Utterance(name, f"unusable: its embedding {found[1]}")
        return Utterance(name, "", np.mean(vectors, axis=0), seconds, audio.channels)

    def _vector(self, samples: Floats, rate: int) -> list[float]:
        stream = self._network.create_stream()
        stream.accept_waveform(rate, samples)  # which resamples to the model's rate
        stream.input_finished()
        vector: list[float] = self._network.compute(stream)
        return vector


def _opened(place: str) -> soundfile.SoundFile:
    if not place.endswith("|"):
        return soundfile.SoundFile(place)
    with open_input(place) as pipe:
        data = pipe.read()
    return soundfile.SoundFile(io.BytesIO(data))


def _audible_pieces(audio: soundfile.SoundFile, start: int, end: int) -> Iterator[Floats]:
    """Equal pieces of the first channel, which is the one that Kaldi takes."""
    count = math.ceil((end - start) / audio.samplerate / LONGEST_PIECE_SECONDS)
    if start or audio.tell():  # some telephone codecs cannot seek at all
        audio.seek(start)
    for _ in range(count):
        samples = audio.read((end - start) // count, "float32", always_2d=True)[:, 0]
        # A file that was cut off may hold less than its header says.
        is_whole = len(samples) >= SHORTEST_SECONDS * audio.samplerate
        if is_whole and np.isfinite(samples).all() and samples.std() > SILENCE:
            yield np.ascontiguousarray(samples)
