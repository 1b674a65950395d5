import asyncio

from respmeter import conda


def test_a_package_is_fetched_from_within_a_running_loop_as_in_a_notebook(tmp_path):
    async def cell():
        conda.install(tmp_path, ["ca-certificates"])

    asyncio.run(cell())
    assert conda.is_installed(tmp_path)
    assert (tmp_path / "ssl/cacert.pem").exists()
