"""No files import each other in a circle, not even inside a function or under TYPE_CHECKING.

A circle across packages would break the layers in pyproject.toml, which `lint-imports` checks.
"""

import grimp
import pytest

PACKAGES = ["actor", "artifacts", "assays", "attestation", "contracts", "crucible", "jev_eval"]


def imports_in_circles(graph):
    return sorted(
        f"{module} -> {imported}"
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        & graph.find_downstream_modules(module)
    )


@pytest.mark.parametrize("package", PACKAGES)
def test_no_files_import_each_other_in_a_circle(package):
    assert imports_in_circles(grimp.build_graph(package, cache_dir=None)) == []


def test_a_circle_is_found():
    graph = grimp.ImportGraph()
    for importer, imported in ["ab", "bc", "ca", "cd"]:
        graph.add_import(importer=importer, imported=imported)
    assert imports_in_circles(graph) == ["a -> b", "b -> c", "c -> a"]
