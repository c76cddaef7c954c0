"""A small model and data set, and functions that drive an explorer without a browser."""

import mpt_nb as mpt

BRANCHES = ["ml_pooled", "ml_individual"]
TIMEOUT_SECONDS = 300
MODEL = """\
old hit  D
old hit  (1-D)*g
old miss (1-D)*(1-g)
new fa   (1-D)*g
new cr   D
new cr   (1-D)*(1-g)
"""
DATA = """\
subject,group,room,hit,miss,fa,cr
1,young,a,17,3,4,16
2,young,b,15,5,3,17
3,young,a,18,2,6,14
4,old,b,13,7,6,14
5,old,a,12,8,8,12
6,old,b,14,6,5,15
"""


def upload_file(step, name, text):
    """Send the message that the upload button's front end sends for a file."""
    content = text.encode() if isinstance(text, str) else text
    buffers = [memoryview(content)] if len(content) <= step.upload.max_bytes else []
    step.upload._handle_custom_msg({"name": name, "size": len(content)}, buffers)


def create_explorer():
    """Return an explorer on `MODEL` and `DATA`, with only `BRANCHES` selected."""
    explorer = mpt.Explorer(MODEL)
    upload_file(explorer.data_step, "data.csv", DATA.replace("young", "<b>young"))
    for name, checkbox in explorer.branch_step.boxes.items():
        checkbox.value = name in BRANCHES
    return explorer


def run_explorer(explorer):
    """Click Run, wait for the run to end, and return the results."""
    explorer.run_button.click()
    results = explorer.wait(TIMEOUT_SECONDS)
    assert not explorer.running
    return results
