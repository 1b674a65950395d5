"""`respmeter doctor`."""

from importlib.metadata import version

from respmeter.report.render import terminal
from respmeter.report.render.document import Block, Bullets, Document, Heading, Paragraph, text_table
from respmeter.rig.checkup import examine


def run() -> int:
    found = examine()
    machine = found.machine
    missing = [f"{part.name}, for {part.needed_for}: {part.remedy}" for part in found.missing]
    warnings = [f"{warning.message} {warning.remedy}" for warning in found.warnings]
    blocks: list[Block] = [
        Paragraph(
            f"{machine.system}, Linux {machine.kernel}, {machine.cpu}, {len(machine.usable_cores)} of {machine.cores} "
            f"cores usable, {machine.memory_bytes / 1e9:.1f} GB of memory."
        ),
        Heading("Installed"),
        text_table(["Name", "Version"], [[part.name, part.version] for part in found.present]),
        Heading("Missing"),
        Bullets(missing or ["Nothing."]),
        Heading("Sources of noise"),
        Bullets(warnings or ["None found."]),
    ]
    terminal.show(Document(f"respmeter {version('respmeter')}", blocks))
    return 0 if found.can_measure else 1
