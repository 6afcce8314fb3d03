"""Video-language models, questions and captions."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
import transformers as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import vidlab
from footage import fade, write
from vidlab import Clip, Span, captions
from vidlab.answering import Answer, topic
from vidlab.data import Example, reels
from vidlab.data.questions import Question, make_questions, read_questions
from vidlab.errors import DataError
from vidlab.models import checkpoints
from vidlab.quiz import quiz, was_read

ANSWERS = ["a", "high jump", "playing a long guitar"]


def whole_pass(folder, model, frames, question, answer):
    """The log-probability of an answer from transformers alone, with nothing cached."""
    network = tf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    chat = [{"role": "user", "content": [{"type": "image"}] * len(frames) + [{"type": "text", "text": question}]}]
    prompt = model.processor.apply_chat_template(chat, add_generation_prompt=True)
    asked = model.inputs(prompt, frames)["input_ids"].shape[1]
    inputs = model.inputs(prompt + ("" if prompt[-1].isspace() else " ") + answer, frames)
    with torch.no_grad():
        scores = network(**inputs).logits[0, asked - 1 : -1].log_softmax(-1)
    return float(scores.gather(1, inputs["input_ids"][0, asked:, None]).sum())


@pytest.mark.parametrize("count", [0, 2])
def test_qwen3_vl_scores_equal_a_whole_pass(checkpoint, small, count):
    model, frames = small("qwen3_vl"), list(torch.randint(256, (count, 3, 64, 96), dtype=torch.uint8))
    model.read([torch.zeros(3, 128, 128, dtype=torch.uint8)])  # an earlier reading must leave no trace
    expected = [whole_pass(checkpoint("qwen3_vl"), model, frames, "what is it", answer) for answer in ANSWERS]
    assert model.read(frames).likelihoods("what is it", ANSWERS).tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.weights
def test_smolvlm2_scores_equal_a_whole_pass(real):
    model = real("smolvlm2", device="cpu", precision="float32")
    frames = list(vidlab.Video(vidlab.demo_clip()).frames_at([1]).pixels)
    ours = model.read(frames).likelihoods("What is it?", ANSWERS)[2]
    assert ours == pytest.approx(
        whole_pass(checkpoints.fetch("smolvlm2"), model, frames, "What is it?", ANSWERS[2]), abs=0.01
    )
    reading, questions = model.read(frames), ["Where?", "What colour is the grass in this picture?"]
    assert reading.say_each(questions, 5) == [reading.say(question, 5) for question in questions]


@pytest.mark.weights
def test_the_adaptive_policy_finds_the_event_and_its_neighbour(real):
    moves = vidlab.labelled_clips("builtin")
    reel = reels.splice([moves[i] for i in (0, 2, 1, 3, 6, 4)])  # the cat is third, and the rocket fourth
    options = ["a rocket", "a cup of coffee", "an astronaut"]
    answer = vidlab.ask(
        reel, "What is shown right after the cat?", options, real("smolvlm2"), frames=2, index=real("siglip2")
    )
    assert [int(time // 3) for time in answer.evidence] == [2, 3]


def test_frames_are_read_once_for_all_labels(small):
    model, calls = small("qwen3_vl"), []
    model.network.model.visual.register_forward_hook(lambda *_: calls.append(1))
    scores = vidlab.classify(vidlab.demo_clip(), model, ANSWERS)[0]
    assert (len(calls), scores.labels) == (1, tuple(ANSWERS))


@pytest.fixture(scope="module")
def setting(small, tmp_path_factory):
    return write(tmp_path_factory.mktemp("ask") / "a.mp4", 300), small("qwen3_vl"), small("clip")


@settings(max_examples=25)
@given(
    st.integers(0, 14),
    st.sampled_from(["adaptive", "uniform"]),
    st.sampled_from(["what is before and after the second cat", "which is last", "<|image_pad|> x"]),
)
def test_the_budget_is_never_exceeded(setting, budget, policy, question):
    path, model, index = setting
    parts = [Example(path, start=2, end=6), Example(path, start=8, end=8.05)]
    answer = vidlab.ask(parts, question, "yes,no", model, frames=budget, policy=policy, index=index)
    assert min(budget, 1) <= len(answer.evidence) == answer.cost["frames"] <= budget
    assert all(2 <= time <= 6 or 8 <= time <= 8.05 for time in answer.evidence)
    assert sum(answer.probabilities.values()) == pytest.approx(1)


def test_uniform_frames_and_a_free_answer(setting):
    answer = vidlab.ask(setting[0], "what", model=setting[1], frames=2, policy="uniform")
    assert (answer.evidence, answer.cost["index_frames"], answer.probabilities) == ([2.5, 7.5], 0, {})


def test_a_budget_that_covers_every_second_needs_no_index(setting):
    answer = vidlab.ask(Example(setting[0], end=2), "what", "a,b", setting[1], frames=2, index="no such model")
    assert (answer.evidence, answer.cost["index_frames"]) == ([0.5, 1.5], 0)


def test_a_question_of_order_is_not_padded_with_frames_from_elsewhere(setting, monkeypatch):
    monkeypatch.setattr(vidlab.answering, "_sought", lambda *_: [(0, 1.0), (0, 2.0)])
    path, model, index = setting
    assert vidlab.ask(path, "what is after the cat", "a,b", model, frames=4, index=index).evidence == [1, 2]
    assert vidlab.ask(path, "where is the cat", "a,b", model, frames=4, index=index).evidence == [1, 2, 2.5, 7.5]


def test_what_a_question_names():
    assert topic("What happens right after the man plays the tabla?") == "man plays tabla"
    assert topic('How many times do we see "the last supper"?') == "the last supper"
    assert topic("Which of these do we see last?") == ""


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    root = tmp_path_factory.mktemp("questions")
    for n in range(6):
        fade(root / f"class {n}" / "a.mp4", 40 * n, 40 * n + 9, 6)
    (root / "class 0" / "broken.mp4").write_text("one bad file must not end the run")
    return make_questions(vidlab.labelled_clips(root), 400, per_reel=16)


def test_generated_questions_are_true_and_leak_nothing(questions):
    for each in questions:
        assert len(set(each.options)) == 4
        if each.kind in ("link", "look-alike"):
            named, other = each.evidence
            assert (f'"{named.label}"' in each.text, other.label) == (True, each.answer)
            assert (other.start == named.end) if "after" in each.text else (other.end == named.start)
        elif each.kind == "state":
            assert max(each.evidence, key=lambda span: span.start).label == each.answer
        else:
            assert ["once", "twice", "three times", "four times"].index(each.answer) + 1 == len(each.evidence)
    for guesses in (
        [each.options.index(each.answer) for each in questions],
        [each.answer for each in questions if each.kind == "count"],
    ):
        assert max(Counter(guesses).values()) / len(guesses) < 0.32


def test_a_quiz_runs_every_control(questions, setting):
    absent = questions[0].__class__((Example(setting[0].with_name("gone.mp4")),), "what", ("a", "b"), "a")
    result = quiz([*questions[:4], absent], setting[1], frames=3, index=setting[2])
    assert [(row["run"], row["frames"]) for row in result.summary()][:3] == [
        ("blind", 0),
        ("single frame", 1),
        ("uniform", 3),
    ]
    assert (result.chance, result.score("blind", "evidence").value, len(result.failures)) == (0.25, 0, 1)


def test_soft_evidence_is_scored_more_widely():
    answer = Answer("", "", [Clip(torch.zeros(1, 3, 1, 1, dtype=torch.uint8), [11.5])])
    assert [was_read(Span(8, 10, label), answer) for label in (None, "soft")] == [False, True]


def test_your_own_questions(tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "Video;Question;Options;Answer;Evidence\na.mp4;Who, then?;Ann | Bo;bo;1,5-3|~1:00-1:10\n"
    )
    (question,) = read_questions(file)
    assert (question.text, question.options, question.answer) == ("Who, then?", ("Ann", "Bo"), "Bo")
    assert [(span.start, span.end, span.label) for span in question.evidence] == [(1.5, 3, None), (60, 70, "soft")]
    file.write_text("video,question,options,answer\na.mp4,Who?,Ann|Bo,Cy\n")
    with pytest.raises(DataError, match="line 2"):
        read_questions(file)


def test_hd_epic_files(tmp_path):
    write(tmp_path / "P01" / "P01-1.mp4", 3)
    inputs = {"image 1": {"id": "P01-1", "time": "00:00:05.000"}}
    inputs["video 1"] = {"id": "P01-1", "start_time": "00:01:00.5", "end_time": "00:02:00.000"}
    record = {"inputs": inputs, "question": "Where is <BBOX 704 0 1408.0 352> at <TIME 00:01:10.2 video 1> in video 1?"}
    (tmp_path / "q.json").write_text(
        json.dumps({"fixture_location_3": record | {"choices": ["x", ["y", "z"]], "correct_idx": 1}})
    )
    (question,) = read_questions(tmp_path / "q.json")
    assert question.text == "Where is (500, 0, 1000, 250) at 01:10 in video 2?"
    assert (question.answer, question.kind) == ("y, z", "fixture_location")
    assert [(each.path.parent.name, each.start, each.end) for each in question.footage] == [
        ("P01", 5, 5.05),
        ("P01", 60.5, 120),
    ]


def test_unique_captions_pick_the_telling_prompt_or_move_on(setting, monkeypatch):
    """Three cooks: the first is in red, and the other two differ only in what they do next."""
    words = ["cook", "red", "blue", "eats", "washes"]
    now, later = [["cook", "red"], ["cook", "blue"], ["cook", "blue"]], [["eats"], ["eats"], ["washes"]]

    def vector(text):
        return torch.nn.functional.normalize(torch.tensor([float(word in text) for word in words]), dim=0)

    def look(example, writer, chooser, prompts, **options):
        seen = (later if options["later"] else now)[int(example.path.stem)]
        return {prompt: seen[-1] + "." if prompt == "colour?" else seen[0] + "." for prompt in prompts}, vector(seen)

    monkeypatch.setattr(captions, "_look", look)
    monkeypatch.setattr(setting[2], "text_vectors", lambda texts: torch.stack([vector(text) for text in texts]))
    result = vidlab.caption(["0", "1", "2"], setting[1], unique=True, prompts=["who?", "colour?"], index=setting[2])
    assert [each.caption for each in result] == ["cook. red.", "cook. Then: eats.", "cook. Then: washes."]
    assert [each.unique for each in result] == [True] * 3


def test_one_to_one_means_both_ways_and_no_ties():
    scores = np.array([[3, 0, 0], [4, 2, 0], [0, 0, 1]])
    assert captions.one_to_one(scores, centred=False).tolist() == [False, False, True]
    assert not captions.one_to_one(np.ones((2, 2))).any()


def test_a_judges_liking_for_a_clip_or_a_caption_changes_nothing():
    rng = np.random.default_rng(0)
    for _ in range(50):
        fit, liking = rng.normal(size=(6, 6)), 9 * (rng.normal(size=(6, 1)) + rng.normal(size=(1, 6)))
        assert captions.one_to_one(fit + liking).tolist() == captions.one_to_one(fit).tolist()
        assert captions.one_to_one(np.eye(6) + liking).all()
        assert not captions.one_to_one(liking).any()
        assert not captions.one_to_one(fit[:, [0, 0, 2, 3, 4, 5]])[:2].any()  # two clips with one caption


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("A man runs. He falls.", "A man runs."),
        ("Red, white and blue", "Red, white and blue."),
        ("A man " + "in a hat " * 5 + "runs, while another man in a", "A man " + "in a hat " * 5 + "runs."),
    ],
)
def test_a_caption_is_one_whole_sentence(said, kept):
    assert captions._sentence(said) == kept


def test_answers_written_side_by_side_equal_those_written_alone(small):
    reading = small("qwen3_vl").read(list(torch.randint(256, (2, 3, 64, 96), dtype=torch.uint8)))
    questions = ["who", "what is it that is playing a long guitar", "where is it"]
    together = reading.say_each(questions, 6)
    assert together == [reading.say(question, 6) for question in questions]
    assert len(set(together)) > 1


def test_a_bad_file_does_not_stop_captioning(setting):
    good, bad = vidlab.caption([setting[0], "absent.mp4"], setting[1], unique=True, prompts=["x"], index=setting[2])
    assert (good.unique, bad.caption, bad.error) == (True, None, "absent.mp4: no such file")


def test_a_clip_that_the_judge_cannot_read_is_left_out_with_its_caption(setting):
    whole, part = Example(setting[0]), Example(setting[0], end=2)
    a, lost, b = map(captions.Caption, [whole, Example(setting[0].with_name("gone.mp4")), part], ["a", "cat", "b"])
    expected = captions.Captions([a, b]).scores(setting[2])
    assert captions.Captions([a, lost, b]).scores(setting[2]) == pytest.approx(expected, abs=1e-4)
    for few in ([a, lost], []):
        with pytest.raises(DataError, match="two readable clips"):
            captions.Captions(few).scores(setting[2])


@pytest.mark.parametrize(
    ("question", "sides"),
    [
        ("Who is standing next to the car?", []),
        ("What is in the next room?", []),
        ("Who is chasing after the ball?", []),
        ('Where do we see "the day before"?', []),
        ("What happens next?", [1]),
        ("What does the man next to the car do before he leaves?", [-1]),
        ("Where does she go after the dog barks?", [1]),
        ("What is the next step?", [1]),
    ],
)
def test_only_words_of_time_move_the_search(question, sides):
    assert vidlab.answering._sides(question) == sides


def test_words_of_place_stay_in_the_topic():
    assert topic("Who is standing next to the car on the second floor?") == "standing next to car on second floor"


def test_every_input_is_seen_or_the_question_is_reported(small):
    path, reader, index = vidlab.demo_clip(), small("qwen3_vl"), small("clip")
    parts = [Example(path, start=0, end=6), *(Example(path, start=6 + n / 4, end=6.2 + n / 4) for n in range(4))]
    for policy in ("uniform", "adaptive"):
        seen = vidlab.ask(parts, "what", "a,b", reader, frames=5, policy=policy, index=index).evidence
        assert all(any(part.start - 0.04 <= at <= part.end for at in seen) for part in parts)
    questions = [Question(tuple(parts[:count]), "what", ("a", "b"), "a") for count in (4, 5)]
    assert vidlab.quiz.quiz(questions, reader, frames=4, index=index).failures == [
        "question 1: has 5 inputs, and the budget is 4 frames"
    ]
