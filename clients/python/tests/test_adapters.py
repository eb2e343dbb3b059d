"""What every adapter promises, on the real framework and the real server."""

import signal

import pytest
from agent import Job
from support import Server, away_from, lose_first_replies, proxy

from turnstate import InDoubt, NotRecorded, TurnstateError

KILLED = [-signal.SIGKILL]


def refund(amount):
    return "refund", {"order": "A", "amount": amount}


@pytest.fixture
def job(framework, tmp_path, server, session):
    return Job(framework, tmp_path, server.url, server.token, session, steps=[[refund(5)]])


def stopped_by(job, kind):
    """Runs the job, and returns the code of the error that stops it."""
    with pytest.raises(kind) as raised:
        job.run()
    return raised.value.code


def test_after_a_no_other_words_and_another_tool_prompt_nobody(job, server, background):
    running = background(job.but(steps=[[refund(100)], [refund(99)], [("credit", refund(100)[1])]]).run)
    server.answer(job.session, "deny", "Too late.")
    assert ["denied" in words and "Too late." in words for words in running.result().heard] == [True] * 3
    assert len(server.requests(job.session)) == 1
    assert job.effects() == []


def test_a_no_survives_a_kill_and_a_new_message_may_ask(job, server, background):
    killed = background(job.but(fault="kill after tool").in_processes)
    server.answer(job.session, "deny")
    assert killed.result() == KILLED
    assert "denied" in job.run().heard[0]
    assert len(server.requests(job.session)) == 1

    running = background(job.but(key="msg-2").run)
    request = server.answer(job.session, "allow_once")
    assert running.result().heard == ["paid 5"]
    assert job.effects() == [["refund", "A", 5, request["call"]]]


def test_killed_inside_the_tool_it_is_in_doubt_and_stops_every_later_run(job, server, background):
    killed = background(job.but(fault="kill in tool", options={"lease": 1}).in_processes)
    server.answer(job.session, "allow_once")
    assert killed.result() == KILLED
    assert stopped_by(job, InDoubt) == "in_doubt"
    assert stopped_by(job.but(steps=[[refund(6)]], options={"ask": False}), InDoubt) == "blocked"

    job.but(key="msg-2", steps=[]).run()  # the chat goes on
    assert stopped_by(job.but(key="msg-2"), InDoubt) == "in_doubt"
    assert stopped_by(job.but(key="msg-2", options={"suspend": True}), InDoubt) == "in_doubt"
    assert len(job.effects()) == 1


def test_killed_after_the_tool_its_result_is_replayed(job, server, background):
    killed = background(job.but(fault="kill after tool").in_processes)
    server.answer(job.session, "allow_once")
    assert killed.result() == KILLED
    assert job.run().heard == ["paid 5"]
    assert len(job.effects()) == 1


def test_it_suspends_the_server_restarts_and_two_new_workers_race_to_finish(job, tmp_path):
    server = Server(tmp_path)
    job = job.but(token=server.token, steps=[[refund(5), refund(6)]], options={"suspend": True})
    with server:
        assert job.but(url=server.url).run().suspended == 2
    with server:
        for request in server.pending(job.session, 2):
            server.approver.answer(request["request"], "allow_once" if request["args"]["amount"] == 5 else "deny_call")
        workers = job.but(url=server.url, resume=True).in_processes(2)
    for worker in workers:
        refusal, result = sorted(worker.heard)
        assert ("denied" in refusal, result, worker.suspended) == (True, "paid 5", 0)
    assert len(job.effects()) == 1


def test_resuming_the_framework_approves_nothing(job, server, background):
    job.but(options={"suspend": True}).run()
    running = background(job.but(resume=True).run)
    server.answer(job.session, "deny")
    assert "denied" in running.result().heard[0]
    assert job.effects() == []


def test_a_timeout_is_not_a_no_and_the_model_may_ask_again(job, server):
    heard = job.but(steps=[[refund(5)], [refund(5)]], options={"expires_in": 1}).run().heard
    assert ["nobody answered in time. Nobody said no" in words for words in heard] == [True] * 2
    assert [request["closure"] for request in server.requests(job.session)] == ["timed_out"] * 2


def test_three_calls_of_one_step_are_all_pending_at_once(job, server, background):
    running = background(job.but(steps=[[refund(1), refund(2), refund(3)]]).run)
    for request in server.pending(job.session, 3):
        server.approver.answer(request["request"], "allow_once")
    assert sorted(running.result().heard) == ["paid 1", "paid 2", "paid 3"]


def test_with_a_reply_lost_at_each_step_the_tool_runs_once(job, server, background):
    lost = []
    with proxy(server, lose_first_replies(lost)) as url:
        running = background(job.but(url=url).run)
        server.answer(job.session, "allow_once")
        assert running.result().heard == ["paid 5"]
    assert len(job.effects()) == 1
    assert {step for step, _ in lost} == {"turns", "calls", "start", "finish"}


@pytest.mark.parametrize("step", ["turns", "calls", "start", "finish"])
def test_with_the_server_away_the_run_stops(job, server, step):
    ran = step == "finish"
    with proxy(server, away_from(step)) as url:
        code = stopped_by(
            job.but(url=url, retry_for=0.1, options={"ask": False}), NotRecorded if ran else TurnstateError
        )
    assert (code, len(job.effects())) == (("not_recorded", 1) if ran else ("unreachable", 0))


def test_a_tools_exception_is_unknown_and_not_a_success(job):
    first = job.but(fault="raise", options={"ask": False})
    if job.framework == "openai_agents":
        assert "the bank hung up" in first.run().heard[0]
    else:
        with pytest.raises(OSError, match="the bank hung up"):
            first.run()
    assert "unknown whether it took effect" in job.run().heard[0]
    assert len(job.effects()) == 1


def test_the_model_hears_why_a_tool_failed_also_when_it_asks_again(job):
    first, second = job.but(steps=[[refund(5)], [refund(5)]], fault="fail", options={"ask": False}).run().heard
    assert first == "the card has expired"
    assert "has run, and failed" in second
    assert "the card has expired" in second
    assert len(job.effects()) == 1


def test_the_model_hears_of_arguments_that_do_not_fit(job):
    first, second = job.but(steps=[[refund("five")], [refund("five")]], options={"ask": False}).run().heard
    assert "valid integer" in first
    assert "succeeded" not in second
    assert job.effects() == []
