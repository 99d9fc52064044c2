"""Only type-checked, against the installed package. An ignore that is not needed is an error too."""
from pathlib import Path

import cordon


async def allow(question: cordon.Question) -> cordon.Answer:
    return cordon.Answer.ONCE if question.request["widening"].get("write") else cordon.Answer.REJECT


async def harness(workspace: Path) -> list[str]:
    session = cordon.Session(workspace, mode="workspace-write", hide=["@credentials"], on_question=allow)
    result = await session.run_async(["make", workspace], timeout=1.5, publish=[8000], env={"A": "b"})
    await session.run_async(["make"], escalate_write=result.sandbox["suggested_writes"], justification="why")
    async with session.stream(["make"]) as stream:
        async for name, data in stream:
            print(name, data.decode())
    print(stream.result.sandbox["misspelt"])  # type: ignore[typeddict-item]
    session.run(["make"], on_question=lambda _: True)  # type: ignore[arg-type, return-value]
    session.write_file(workspace / "a", session.read_file("b"))
    print(session.list_directory(".")["a"]["size"], session.start(["make"]).wait().exit_code)
    return [each["path"] for each in session.undo()["changes"]["paths"]]
