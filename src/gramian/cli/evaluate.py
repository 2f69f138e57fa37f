"""`gramian evaluate`."""

from pathlib import Path

from gramian.cli.arguments import NO_OPTIONS, DataFile, ReadFlags, Share
from gramian.cli.console import working


def evaluate(
    model: Path,
    data: DataFile,
    /,
    *,
    target: str | None = None,
    group: str | None = None,
    by: list[str] | None = None,
    prevalence: Share = None,
    report: Path | None = None,
    predictions: Path | None = None,
    figures: Path | None = None,
    json: bool = False,
    reading: ReadFlags = NO_OPTIONS,
) -> None:
    """Score a saved model on new rows whose answers are known. The model is not changed.

    It also compares each column, and the calibration, with the training rows.

    For example:
      gramian evaluate ecg.gramian other-hospital.csv --report check.html

    Parameters
    ----------
    model
        A model file written by gramian fit.
    data
        A file with the model's columns and the answers, or - for standard input.
    target
        The column with the answers. By default the one that the model was fitted on.
    group
        A column such as the patient, for the intervals to respect. By default the model's.
    by
        Also give the scores for each level of this column, such as sex. May be repeated.
    prevalence
        Give missed cases and false alarms per 1000 where this share is positive, such as 0.05.
    report
        Write an HTML report to this file.
    predictions
        Write each row's answer and prediction to this CSV file.
    figures
        Write each figure of the report into this folder, as SVG and PNG.
    json
        Print the result as JSON.
    """
    from gramian.cli.files import Files

    files = Files(None, report, predictions, figures)
    files.check(inputs=[model, data])
    with working():
        from gramian.cli.present import present
        from gramian.store import load_model
        from gramian.workflow.evaluate import evaluate as score

        loaded = load_model(model)
        result = score(
            loaded,
            loaded.schema.read(data, reading),
            target=target,
            group=group,
            by=by or (),
            prevalence=prevalence,
            weigh_columns=bool(report or figures),
        )
        files.write(result)
    present(result, files, as_json=json)
