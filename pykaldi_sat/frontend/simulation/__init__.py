"""Seeded simulation of rooms, microphones, noises, band limits and codecs.

channel = Simulator(16000).draw(np.random.default_rng(seed))
copy = channel.apply(samples, np.random.default_rng(other_seed))
"""

from pykaldi_sat.frontend.simulation.channel import KINDS, Channel, Simulator

__all__ = ["KINDS", "Channel", "Simulator"]
