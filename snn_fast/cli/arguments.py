"""The command line's options. One that is not given is left to the library's own default."""

import argparse
from typing import Any, NoReturn

from .. import __version__

METHODS = ("auto", "hierarchy", "leiden", "threshold", "duplicates", "butina", "directional")
# These are the metric's parameters of the same names.
TEXT_FLAGS = {
    "ignore_case": "Oslo is OSLO",
    "ignore_accents": "a letter is the same with an accent",
    "ignore_word_order": "Ada Lovelace is Lovelace, Ada",
    "transpositions": "two swapped letters are one edit",
    "relative": "edits over length, so 97%% identity is a distance of 0.03",
}
TEXT_SIZES = {
    "ngrams": "compare the sets of runs of N characters, under jaccard",
    "shingles": "compare the sets of runs of N words, under jaccard",
}


class Options(argparse.Namespace):
    """An option that the command lacks is one that was not given."""

    def given(self, name: str) -> Any:
        return vars(self).get(name)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"snn-fast: error: {message}; see {self.prog} --help\n")


def count_or_auto(text: str) -> int | str:
    return text if text == "auto" else int(text)


def names(text: str) -> list[str]:
    return text.split(",")


def numbers(text: str) -> list[float]:
    return [float(part) for part in names(text)]


def weights(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in (part.rsplit("=", 1) for part in names(text))}


SEVERAL: dict[str, Any] = {"type": names, "action": "extend", "metavar": "A,B"}
SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
FLAG: dict[str, Any] = {"action": "store_true", "default": None}


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        help="a table (.csv, .tsv, .txt, .xlsx, .jsonl, .parquet or a folder of it), an array"
        " (.npy, .npz, .h5ad), strings (.txt, .fasta, .fastq), molecules (.smi, .sdf, .fps), or -"
        " for standard input; text may be compressed",
    )
    parser.add_argument(
        "-o",
        "--output",
        help="a .csv, .tsv, .parquet or .npy file (default: CSV to standard output)",
    )
    add = parser.add_argument_group("reading the file").add_argument
    add("--format", help="if the name does not tell, such as csv, lines, jsonl, fasta or smiles")
    add("--encoding", help="of a text file, such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", help="the separator, if it is not found by itself")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark, '.' or ','")
    add(
        "--date-format",
        action="append",
        metavar="[COLUMN=]FORMAT",
        help="such as %%d/%%m/%%Y, for every date or for one column",
    )
    add("--skip-rows", type=int, metavar="N", help="lines above the header or the first record")
    add("--header", **SWITCH, help="whether a line names the columns")
    add("--missing", **SEVERAL, help="words for a missing value, beside NA, NULL, ? and the like")
    add("--sheet", help="of a workbook, by name or position (default: the longest)")
    add("--key", help="the array of a .npz file, or the matrix of a .h5ad (default: X_pca)")
    add("--id", metavar="COLUMN", help="copy this column to the output, and do not cluster on it")
    add("--skip-invalid", **FLAG, help="label -1 a molecule that cannot be read, and go on")


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns, by name or by position from 0").add_argument
    add("--columns", **SEVERAL, help="use just these, even if they look like ids")
    add("--exclude", **SEVERAL, help="leave these out")
    add("--place", type=names, metavar="LAT,LON", help="cluster on these degrees")
    add("--count", metavar="COLUMN", help="how many equal rows each record stands for")
    add("--categorical", **SEVERAL, help="codes, though they look like numbers or ids")
    add("--numeric", **SEVERAL, help="numbers, though they look like codes or ids")
    add("--merge-categories", **SWITCH, help="those that differ only in case or spaces (default)")
    add("--scale", **SWITCH, help="numbers by their ranges (default: if their units differ)")


def add_text_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("comparing strings").add_argument
    for name, meaning in TEXT_FLAGS.items():
        add("--" + name.replace("_", "-"), **FLAG, help=meaning)
    for name, meaning in TEXT_SIZES.items():
        add(f"--{name}", type=int, metavar="N", help=meaning)


def add_answer_options(parser: argparse.ArgumentParser, is_fit: bool = True) -> Any:
    add = parser.add_argument_group("answers").add_argument
    add("--keep", **SEVERAL, help="write these columns of the input beside the labels, or all")
    add("--with-size", **FLAG, help="add the size of each row's cluster")
    if is_fit:
        add("--with-representative", **FLAG, help="add the record that stands for its cluster")
        add("--summary", metavar="FILE", help="describe every cluster, in a .csv, .tsv or .json")
        add("--save", metavar="MODEL", help="keep the model, for snn-fast predict")
        add_plot_option(add)
    return add


def add_plot_option(add: Any) -> None:
    add("--plot", metavar="PICTURE", help="draw the result to a .png, .svg or .pdf file")


def add_metric_options(add: Any) -> None:
    add("--metric", help="default: it follows from the data")
    add("--tanimoto-counts", **FLAG, help="the rows are counts, though they look like bits")
    add(
        "--weights", type=weights, metavar="A=2,B=1", help="columns' weights, for gower and hamming"
    )


def add_search_options(add: Any) -> None:
    add(
        "-k",
        "--n-neighbors",
        type=count_or_auto,
        metavar="K",
        help="the length of a neighbour list",
    )
    add("--max-distance", type=float, metavar="D", help="no neighbour is farther than this")
    add("--min-cluster-size", type=count_or_auto, metavar="N", help="in rows")
    add_metric_options(add)
    add("--ties", choices=("keep", "first"), help="first is the paper's rule (default: keep)")
    add("--algorithm", choices=("auto", "tree", "scan", "join"), help="the route of the search")


def add_resource_options(parser: argparse.ArgumentParser, is_estimator: bool = True) -> None:
    add = parser.add_argument_group("resources").add_argument
    add("-j", "--n-jobs", "--jobs", type=int, metavar="N", help="threads (default: every core)")
    add("--scratch-dir", metavar="FOLDER", help="for what does not fit in memory")
    add("--progress", action=argparse.BooleanOptionalAction, help="default: in a terminal")
    if is_estimator:
        add("--memory-limit", metavar="SIZE", help="such as 2GB (default: half of what is free)")
        add(
            "--scheduler",
            metavar="ADDRESS",
            help="run on this Dask cluster, which shares --scratch-dir",
        )
        add(
            "--seed",
            "--random-state",
            type=int,
            dest="random_state",
            metavar="N",
            help="default: 0",
        )


def make_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="snn-fast", description="Cluster a file of anything with a distance.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> tuple[argparse.ArgumentParser, Any]:
        made = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_file_options(made)
        add_column_options(made)
        return made, made.add_argument_group("clustering").add_argument

    cluster, add = command("cluster", "find clusters by shared near neighbours")
    add(
        "--method",
        choices=METHODS,
        help="the rule (default: it follows from the other options)",
    )
    add("--n-clusters", type=int, metavar="N", help="cut the hierarchy into this many")
    add("--resolution", type=float, metavar="R", help="of Leiden; a higher value gives more")
    add("--assign-noise", **FLAG, help="give every row a cluster")
    add_search_options(add)
    add(
        "-t",
        "--min-shared",
        type=count_or_auto,
        metavar="T",
        help="neighbours that a link must share",
    )
    add("--min-overlap", type=float, metavar="SHARE", help="of two lists, that a link must share")
    add("--min-links", type=int, metavar="N", help="linked rows that make a point core")
    add(
        "--sampled",
        action="store_true",
        default=None,
        help="the paper's approximate two-phase scheme",
    )
    add("--partition-size", type=int, metavar="N", help="rows in a partition, with --sampled")
    add(
        "--sample-size", type=count_or_auto, metavar="N", help="samples a partition, with --sampled"
    )
    add_text_options(cluster)
    add = add_answer_options(cluster)
    add("--plot-hierarchy", metavar="PICTURE", help="draw the dendrogram")
    add("--with-probability", **FLAG, help="add how firmly each row belongs, from 0 to 1")
    add("--with-outlier-score", **FLAG, help="add how isolated each row is, from 0 to 1")
    add_resource_options(cluster)

    sweep, add = command("sweep", "show what every threshold would find, from one search")
    add_search_options(add)
    add("--min-overlap", type=numbers, metavar="0.3,0.5", help="sweep these, and not every t")
    add_text_options(sweep)
    add_plot_option(sweep.add_argument)
    add_resource_options(sweep, is_estimator=False)

    kmeans, add = command("kmeans", "streaming k-means on numeric columns")
    add("-k", "--n-clusters", type=int, metavar="K", help="default: 8")
    add("--init", choices=("k-means||", "random"), help="how to start (default: k-means||)")
    add("--n-init", type=int, metavar="N", help="starts, of which the best is kept")
    add("--max-iter", type=int, metavar="N", help="default: 300")
    add("--tol", type=float, help="default: 0, until no label changes")
    add_answer_options(kmeans)
    add_resource_options(kmeans)

    kmedians, add = command("kmedians", "streaming k-medians, whose centres are real records")
    add("-k", "--n-clusters", type=int, metavar="K", help="default: 8")
    add(
        "--method", choices=("medians", "maxmin"), help="maxmin gives diverse picks, farthest first"
    )
    add_metric_options(add)
    add("--sample-size", type=count_or_auto, metavar="N", help="the paper's l")
    add("--n-samplings", type=count_or_auto, metavar="N", help="samples to choose among")
    add(
        "--refine",
        action=argparse.BooleanOptionalAction,
        help="improve the medoids by swaps (default)",
    )
    add_text_options(kmedians)
    add_answer_options(kmedians)
    add_resource_options(kmedians)

    summary = "label new rows, read and scaled as those of a saved model were"
    predict = commands.add_parser("predict", help=summary, description=summary, allow_abbrev=False)
    predict.add_argument("model", help="a file from --save or from model.save")
    add_file_options(predict)
    add_answer_options(predict, is_fit=False)
    add_resource_options(predict, is_estimator=False)

    demo = commands.add_parser("demo", help="cluster a look-alike of the paper's CURE data set")
    add_plot_option(demo.add_argument)
    return parser
