"""Two refunds, one allowed and one denied. It needs `turnstate` on the PATH, and no model key.

Run it with `python -m turnstate.example`.
"""

import json
import subprocess
import tempfile

from turnstate import Approver, NotRun, Pending, Turnstate, guarded


@guarded(suspend=True)
def refund(order: str, amount: int) -> str:
    print(f"  the bank pays {amount} for order {order}")
    return f"Refunded {amount}."


def agent(url: str, token: str) -> None:
    """Handles one user message. It keeps nothing in memory, so each run could be in another process."""
    turn = Turnstate(url, token).turn(session="chat-7", key="msg-1", input="Refund A and B.")
    for order, amount in [("A", 5), ("B", 500)]:
        try:
            print(f"  {order}:", refund(turn, order, amount))
        except (Pending, NotRun) as error:
            print(f"  {order}:", error)


def person(url: str, token: str) -> None:
    """Stands for the person, who would use the inbox."""
    approver = Approver(url, token)
    for request in approver.requests(state="pending"):
        if request["args"]["amount"] <= 50:
            approver.answer(request["request"], "allow_once")
        else:
            approver.answer(request["request"], "deny_call", "Too much")


def main(folder: str) -> None:
    # A throwaway server. Yours would be running already.
    log = ["--log", f"{folder}/gate.db"]
    agent_token, approver_token = (
        subprocess.check_output(["turnstate", "token", "create", name, "--role", role, *log], text=True)
        for name, role in [("shop", "agent"), ("ann", "approver")]
    )
    serve = ["turnstate", "serve", "--json", "--listen", "127.0.0.1:0", *log]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            url = json.loads(server.stdout.readline())["url"]
            print("The agent asks:")
            agent(url, agent_token)
            person(url, approver_token)
            print("Ann has allowed A and denied B:")
            agent(url, agent_token)
            print("The message is sent again, and the bank pays nothing:")
            agent(url, agent_token)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
