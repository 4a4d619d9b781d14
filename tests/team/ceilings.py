"""Sets what an account and a project allow, as their admins would."""

import json

from fairtrial._accounts import Accounts
from fairtrial_trust.keys import encode

ACCOUNTS_KEY = "sk-the-accounts-own-key"


def set_policy(member, **policy):
    Accounts(member.line).ask("SetPolicy", policy=json.dumps(policy))


def set_models(member, *rules, **budgets):
    Accounts(member.line).ask("SetModels", models=json.dumps({"rules": rules, **budgets}))


def set_accounts_key(member, name="TEAM_KEY", value=ACCOUNTS_KEY):
    Accounts(member.line, encode(member.team.root)).vault("account").set(name, value)
