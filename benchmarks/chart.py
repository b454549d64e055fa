"""The README's chart: each row's speed against the fastest peer on that row."""


def draw(results, peers, machine, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"font.size": 10, "svg.hashsalt": "elman"})
    figure, axes = plt.subplots(figsize=(8, 0.36 * len(results) + 1.3), layout="constrained")
    labels = [f"{result.work.name}  ({result.work.shape})" for result in results]
    bars = axes.barh(labels, [result.ratio for result in results], color="#0072b2", height=0.62)
    fastest = (min((n for n in peers if n in r.seconds), key=r.seconds.get) for r in results)
    notes = [
        f"{result.ratio:.1f}× {peers[name]}" for result, name in zip(results, fastest, strict=True)
    ]
    axes.bar_label(bars, notes, padding=4, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color="#3b4252", linewidth=1, linestyle="--")
    axes.set_xlim(0, 1.22 * max(result.ratio for result in results))
    axes.set_xlabel("elman's speed, where the fastest peer on that row is 1 (dashed)")
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.suptitle(f"Whole steps, batch × steps ({machine})", fontsize=10)
    figure.savefig(path, metadata={"Date": None}, facecolor="white")
