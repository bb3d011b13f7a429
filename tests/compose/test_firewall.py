"""A cluster's node starts only once its machine is said to be closed."""

import re
from unittest.mock import Mock

import pytest

from qwenstack import load_recipe, render
from qwenstack.errors import InputError
from qwenstack.stack import plan
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.resolve import UpRequest
from tests.compose.config import compose_config

LINK = ["cluster.addresses=10.0.0.1,10.0.0.2,10.0.0.3", "cluster.interface=link0", "port=9000", "bind=0.0.0.0"]
RULES = {
    0: ["allow 22/tcp", "allow 9000/tcp", "allow in on link0 from 10.0.0.2", "allow in on link0 from 10.0.0.3"],
    1: ["allow 22/tcp", "allow in on link0 from 10.0.0.1", "allow in on link0 from 10.0.0.3"],
}


def deployment_of(*settings):
    recipe = load_recipe("gb10-pair", settings)
    return Deployment(recipe, recipe, {}, None, {})


class PassedTheFirewall(Exception):
    pass


def plan_with(monkeypatch, wanted, before=None, **options):
    monkeypatch.setattr(plan, "get_stack", Mock(return_value=before))
    monkeypatch.setattr(plan, "stacks_to_replace", Mock(return_value=[]))
    monkeypatch.setattr(plan, "check_needs", Mock(side_effect=PassedTheFirewall))
    plan.plan_for(wanted, UpRequest(wanted.recipe, **options), Mock())


def test_no_node_is_planned_without_being_told(monkeypatch):
    running = Mock(is_guest=False)
    with pytest.raises(PassedTheFirewall):
        plan_with(monkeypatch, deployment_of("cluster.firewalled=true"))
    for options in ({}, {"before": running, "keep_address": True}, {"force": True}):
        with pytest.raises(InputError, match="every interface"):
            plan_with(monkeypatch, deployment_of(), **options)


@pytest.mark.parametrize("node", RULES)
def test_up_refuses_with_the_commands_that_the_header_gives(node, monkeypatch):
    wanted = deployment_of(*LINK, f"cluster.node={node}")
    with pytest.raises(InputError, match="every interface") as refusal:
        plan_with(monkeypatch, wanted)
    assert "--set cluster.firewalled=true" in str(refusal.value)
    for text in (str(refusal.value), render(wanted.recipe)):
        assert re.findall("sudo ufw (.*)", text) == [*RULES[node], "default deny incoming", "enable"]


def test_a_port_on_loopback_is_not_opened():
    assert re.findall(r"allow (\d+)/tcp", render(deployment_of().recipe)) == ["22"]


@pytest.mark.parametrize("node", [0, 1])
def test_plain_compose_waits_to_be_told(node):
    text = render(deployment_of(f"cluster.node={node}").recipe)
    assert "Warning" not in text
    for unset in ({}, {"QWENSTACK_FIREWALLED": ""}):
        with pytest.raises(AssertionError, match=r"QWENSTACK_FIREWALLED.*every interface"):
            compose_config(text, **unset)
    told = deployment_of(f"cluster.node={node}", "cluster.firewalled=true").recipe
    assert compose_config(render(told))["services"] == compose_config(text, QWENSTACK_FIREWALLED="1")["services"]


def test_a_rollback_can_bring_back_a_node_that_was_never_told():
    before = deployment_of()
    assert compose_config(render(before.running), **before.environment)["services"]["engine"]["network_mode"] == "host"
