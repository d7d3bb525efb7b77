"""A private folder for data that doesn't fit in memory, or that workers hand to each other."""

from huodist.storage.scratch.cleanup import remove_abandoned
from huodist.storage.scratch.space import Scratch, UnsharedScratch
from huodist.storage.scratch.stored import Sections, Stored

__all__ = ["Scratch", "Sections", "Stored", "UnsharedScratch", "remove_abandoned"]
