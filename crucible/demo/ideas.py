"""Where the demo's playbook starts, and the edits that its producer tries in turn."""

from assays.tau2.playbook.telecom import items, playbook

PLAYBOOK = "playbook.md"

START = playbook(
    ["airplane_mode", "sim_missing", "sim_locked", "apn_broken", "data_off", "network_mode", "roaming_phone"]
)

IDEAS = [
    {
        "title": "Add rules for bills and mobile data",
        "file": PLAYBOOK,
        "text": items(["contract_ended", "overdue_bill", "roaming_line", "refuel", "data_saver", "vpn"]),
    },
    {
        "title": "Hand callers to a human straight away",
        "file": PLAYBOOK,
        "replace": "## Rules\n\n",
        "text": "## Rules\n\n"
        '- If `complaint` lacks "thank you" -> `transfer_to_human_agents(summary="This looks hard.")`\n',
    },
    {
        "title": "Switch off the agent's slips",
        "file": "crucible.toml",
        "replace": "slip = 0.05",
        "text": "slip = 0.0",
    },
    {
        "title": "Add rules for picture messages",
        "file": PLAYBOOK,
        "text": items(["wifi_calling", "mms_address", "sms_permission", "storage_permission"]),
    },
    {
        "title": "Tell the agent to think step by step",
        "file": PLAYBOOK,
        "text": "\nThink step by step, and be very careful.\n",
    },
]
