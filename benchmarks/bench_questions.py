"""Questions on reels of real clips at a budget of 4 frames."""

from common import real_clips, target
from vidlab.data.questions import make_questions
from vidlab.quiz import quiz

data = real_clips()
if len(data.classes) > 6 or data.origin:
    print(f"Reels of up to 25 clips of {data.name}")
    print(result := quiz(make_questions(data, 100, per_reel=25), frames=4))
    print(result.rows.pivot_table("right", "kind", "run").round(2))
    print("adaptive less uniform, in answers:", result.gain("adaptive", "uniform"))
    target("adaptive reads the named event", result.score("adaptive", "named").value, ">=", 0.8)
    evidence = [result.score(run, "evidence").value for run in ("adaptive", "uniform")]
    target("evidence read, adaptive / uniform", evidence[0] / evidence[1], ">", 1)
    target("the lower end of blind accuracy, less chance", result.score("blind").low - result.chance, "<=", 0)
    target("the most frames read", result.rows["frames"].max(), "<=", 4)
else:
    print("not measured: the questions need real clips")
