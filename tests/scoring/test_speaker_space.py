import numpy as np
import pytest

from pykaldi_sat.scoring.speaker_space import SpeakerSpace


def test_its_cosines_are_those_of_the_members_first_principal_components(random):
    members, sides = (3 + random.normal(size=(count, 30)) / np.arange(1, 31) for count in (40, 6))
    space = SpeakerSpace.of(members @ members.T, 5)
    projected = (sides - members.mean(axis=0)) @ np.linalg.svd(members - members.mean(axis=0))[2][:5].T
    projected /= np.linalg.norm(projected, axis=1, keepdims=True)
    places = space.places(sides @ members.T)
    assert places @ places.T == pytest.approx(projected @ projected.T, abs=1e-3)


@pytest.mark.parametrize("count,dimension,rank", [(40, 30, 10), (40, 2, 2), (3, 30, 0), (8, 0, 0)])
def test_it_takes_no_more_directions_than_the_members_show(random, count, dimension, rank):
    members = random.normal(size=(count, dimension))
    space = SpeakerSpace.of(members @ members.T, 80)
    assert space.members.shape == (count, rank) and np.isfinite(space.members).all()
