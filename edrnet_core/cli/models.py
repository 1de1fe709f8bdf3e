import importlib.util
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from edrnet_core.cli import common
from edrnet_core.runtime.model_file import CLASSICAL, SHIPPED, ModelFile


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="*", help="model files or shipped names to describe, instead of the list")
    common.add_json(parser)


def run(arguments: Namespace) -> None:
    if arguments.model or not importlib.util.find_spec("torch"):
        _describe(arguments)
    else:
        _list_networks(arguments)


def _describe(arguments: Namespace) -> None:
    manifests = {name: ModelFile.load(name).manifest for name in arguments.model or SHIPPED if name != CLASSICAL}
    rows = [[name, each.architecture, each.training.get("step", "-"), each.licence] for name, each in manifests.items()]
    table = common.table(["model", "architecture", "steps trained", "licence"], rows)
    note = ["classical needs no weights. With the train extra, this lists every network."]
    if set(arguments.model) - {CLASSICAL}:
        note = []
    common.report(arguments, {name: asdict(manifest) for name, manifest in manifests.items()}, table, *note)


def _list_networks(arguments: Namespace) -> None:
    from edrnet_core.models.cost import SIZES, size_of
    from edrnet_core.models.registry import names

    content, rows = {}, []
    for name in dict.fromkeys([*SIZES, *names()]):
        (parameters, gmac), reported = size_of(name)
        paper_parameters, paper_gmac = reported or (None, None)
        content[name] = {"parameters_m": parameters, "paper_parameters_m": paper_parameters}
        content[name] |= {"gmac": gmac, "paper_gmac": paper_gmac}
        shipped = "yes" if name in SHIPPED else ""
        rows.append([name, f"{parameters:.2f}", str(paper_parameters or "-"), gmac, paper_gmac or "-", shipped])
    heading = ["network", "parameters (M)", "reported", "GMAC at 1216×352", "reported", "weights shipped"]
    table = common.table(heading, rows)
    common.report(arguments, content, table, "Any network takes +dfu1, +dfu2 or +dfu3. classical needs no weights.")
