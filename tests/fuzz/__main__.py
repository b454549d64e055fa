"""Runs fresh programs along every route, and damaged input through every parser."""

import argparse
import faulthandler
import gc
import os
import secrets
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from random import Random

from fuzz import running, training
from fuzz.parsers import PARSERS
from fuzz.shrink import shrink, smaller_cases, smaller_texts
from fuzz.trial import NotApplicableError, Trial
from programs import generate, generate_trainable

# Every program takes these routes.
INTERPRETED = [running.alone, running.causality, running.gradients, running.pieces]
INTERPRETED.append(running.naming)
# These cost more, and take turns: any program on even seeds, and trainable ones on odd seeds.
_FOR_BOTH = [running.splitting, running.to_torch, running.to_onnx, running.native_gradients]
_FOR_BOTH += [running.padding, running.untaken, training.population]
IN_TURN = [
    [
        *_FOR_BOTH,
        running.native,
        running.printed,
        running.printed_backward,
        running.native_module,
        running.simulated,
    ],
    [*_FOR_BOTH, running.native_pieces, training.words, training.stream, training.predict],
]
ROUND = 40  # of so many programs of a family, one takes each of those routes
NAMES = [*dict.fromkeys(r.__name__ for r in INTERPRETED + IN_TURN[0] + IN_TURN[1]), *PARSERS]


class Tally:
    """What has been run, by route or parser."""

    def __init__(self):
        self.ran, self.notable, self.failed, self.seconds = (Counter() for _ in range(4))

    def run(self, name, check, subject):
        """Returns the exception of a failed check. A check says whether its case was notable."""
        start = time.process_time()
        try:
            self.notable[name] += check(subject)
            self.ran[name] += 1
        except NotApplicableError:
            pass
        except Exception as error:
            self.ran[name] += 1
            self.failed[name] += 1
            return error
        finally:
            self.seconds[name] += time.process_time() - start
        return None

    def show(self):
        for heading, note in (("route", "with state"), ("parser", "accepted")):
            print(f"\n{heading:18}{'ran':>7}{note:>12}{'failed':>8}{'seconds':>9}")
            for name in NAMES:
                if (name in PARSERS) == (heading == "parser"):
                    counts = f"{self.ran[name]:7}{self.notable[name]:12}{self.failed[name]:8}"
                    print(f"{name:18}{counts}{self.seconds[name]:9.1f}")


def report(name, seed, check, subject, text):
    print(f"\nFAILED: {name}. Repeat with: python -m fuzz --seed {seed} --programs 1 --only {name}")
    print(text)
    try:
        check(subject)
    except Exception:
        traceback.print_exc(limit=-4, file=sys.stdout)
    sys.stdout.flush()


def try_program(seed, options, tally):
    case, turns = (generate, generate_trainable)[seed % 2](seed), IN_TURN[seed % 2]
    if options.only:
        routes = [route for route in INTERPRETED + turns if route.__name__ in options.only]
    else:
        routes = INTERPRETED + [route for n, route in enumerate(turns) if n == seed // 2 % ROUND]
    shared = cache(lambda: Trial(case))  # so that the interpreter's answers are computed once
    for route in routes:

        def check(_case, route=route):
            route(shared())
            return shared().carries_state

        def check_afresh(case, route=route):
            route(Trial(case))

        if tally.run(route.__name__, check, case):
            small = shrink(case, smaller_cases, check_afresh, options.shrink)
            text = f"{small.source}// sizes {small.sizes}, lengths {small.lengths}"
            report(route.__name__, seed, check_afresh, small, text)
            return


def try_parsers(seed, options, tally):
    chosen = options.only or [[*PARSERS][seed % len(PARSERS)]]
    for name, parser in PARSERS.items():
        if name in chosen:
            text = parser.mutated(Random(seed))
            if tally.run(name, parser.accepts, text):
                small = shrink(text, smaller_texts, parser.accepts, options.shrink)
                report(name, seed, parser.accepts, small, repr(small))


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(2**31), help="the first; by default fresh")
    add("--programs", type=int, default=500, metavar="N", help="how many seeds (default: 500)")
    add("--only", nargs="+", choices=NAMES, metavar="NAME", help="only these routes or parsers")
    add("--failures", type=int, default=1, metavar="N", help="stop after so many (default: 1)")
    add("--shrink", type=int, default=1000, metavar="N", help="smaller cases to try for each")
    return parser.parse_args()


def main():
    options, tally, start = parse_options(), Tally(), time.process_time()
    faulthandler.enable()
    gc.set_threshold(20_000)  # collecting often costs much once PyTorch is loaded
    warnings.simplefilter("ignore")
    print(f"Seeds from {options.seed}.", flush=True)
    done = 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ELMAN_CACHE_DIR"] = folder
        while done < options.programs and tally.failed.total() < options.failures:
            seed = options.seed + done
            if sys.stderr.isatty() or done % 100 == 0:  # a crash in native code leaves this behind
                print(f"seed {seed}", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)
            if not options.only or set(options.only) - PARSERS.keys():
                try_program(seed, options, tally)
            try_parsers(seed, options, tally)
            done += 1
    tally.show()
    seconds = time.process_time() - start
    print(f"\n{done} programs in {seconds:.0f} s of processor time; {tally.failed.total()} failed.")
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
