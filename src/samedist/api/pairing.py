"""Turns the arguments of `paired` into a reference and its candidates."""

from collections.abc import Mapping
from typing import Any

from samedist.api.run import PreparedReference
from samedist.code.cases import Cases
from samedist.code.references import paired_original
from samedist.core.errors import InputError, counted
from samedist.count import line_sorter, present_device, runs_on_gpu
from samedist.options.commands import about
from samedist.options.option import Topic
from samedist.options.settings import Request, Settings
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Source
from samedist.results.column_list import Numerals
from samedist.score import catalogue


def paired_settings(options: Mapping[str, Any]) -> Settings:
    """Check the options. Raises InputError for one that needs a table."""
    for name in about(Topic.SIZES, Topic.READING):
        if options.get(name) is not None:
            raise InputError(f"paired takes arrays of numbers, so it has no option {name!r}.")
    settings = Settings().updated(options)
    words = ["per_column" if word == "all" else word for word in settings.metrics]
    settings = catalogue.resolved(settings.updated({"metrics": words}))
    for family in catalogue.families(settings.metrics):
        raise InputError(f"paired scores each case alone, so it has no {family.name}.")
    return settings


def paired_inputs(
    references: Any, samples: Any, settings: Settings, request: Request, resamples: bool
) -> tuple[PreparedReference, dict[str, Cases]]:
    sorts_on_gpu = not request.is_remote and runs_on_gpu(settings.device)
    intake = Intake(present_device, sorts_on_gpu and not resamples)
    real = Cases.of(references, "The references", intake)

    def cases(given: Any, label: str) -> Cases:
        found = Cases.of(given, label, intake)
        if len(found.lengths) != len(real.lengths):
            raise InputError(
                f"{label} has {counted(len(found.lengths), 'case')}, and the references have "
                f"{len(real.lengths):,}. An array is [case, value]."
            )
        return found.shuffled((settings.seed, 1)) if resamples else found

    if len(getattr(samples, "shape", ())) == 3:
        samples = dict(enumerate(intake.take(samples)))
    named = samples if isinstance(samples, Mapping) else {"0": samples}
    candidates = {str(name): cases(given, f"Candidate {name}") for name, given in named.items()}
    holdout = None
    if request.holdout is not None:
        held = cases(request.holdout, "The holdout")
        holdout = Source(0, "holdout", "The holdout", held, is_real=True)
    real = real.shuffled((settings.seed, 0)) if resamples else real
    names = Numerals(len(real.lengths))
    original = paired_original(real, names, settings, line_sorter() if sorts_on_gpu else None)
    return PreparedReference(original, holdout), candidates
