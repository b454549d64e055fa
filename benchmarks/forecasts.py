"""The rolling tests of docs/series.md, on two series that statsmodels ships.

Training gets the first 70% of each, and every later time is an origin. With --development the
last 30% is dropped first, so that defaults can be chosen without seeing it.
"""

import sys

import numpy as np
from statsmodels.datasets import co2, sunspots

import elman

SERIES = {
    "sunspots": (sunspots.load_pandas().data, 11),
    "CO2": (co2.load_pandas().data.resample("MS").mean(), 24),
}
SEEDS = range(5)


def first_part(frame):
    return frame[: len(frame) * 7 // 10]


def shown(results, label):
    errors = [result["rmse"] for result in results]
    baselines = (f"{k[:-5]} {v:.2f}" for k, v in results[0].items() if k.endswith("_rmse"))
    print(
        f"{label}: GRU {errors[0]:.2f} (seeds {min(errors):.2f} to {max(errors):.2f}, "
        f"mean {np.mean(errors):.2f}), {', '.join(baselines)}"
    )


def main(is_development, **options):
    for name, (frame, steps) in SERIES.items():
        frame = first_part(frame) if is_development else frame
        options |= {"kind": "series", "network": "gru", "missing": "interpolate"}
        models = [elman.train(first_part(frame), seed=seed, **options) for seed in SEEDS]
        results = [model.evaluate(frame, steps=steps) for model in models]
        print(f"{name}: {results[0]['origins']} origins, root mean squared errors")
        for step in (1, steps):
            shown([result["by_step"][step - 1] for result in results], f"  {step} ahead")
        shown(results, f"  1 to {steps} ahead")


if __name__ == "__main__":
    main("--development" in sys.argv)
