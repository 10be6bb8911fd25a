"""Fixtures for the system tests."""

import pytest

from sshd import Sshd


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server
