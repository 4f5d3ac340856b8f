import ape
from ape.report.confusion import confusion_matrix


def test_the_matrix_reads_the_line_that_was_graded():
    data = [(f"item {n}", "even" if n % 2 == 0 else "odd") for n in range(60)]

    def model(prompt):
        number = prompt.rpartition("item ")[2].split()[0]
        right, wrong = ("even", "odd") if int(number) % 2 == 0 else ("odd", "even")
        return f"At first sight it could well be {wrong}, so let me check.\nAnswer: {right}"

    result = ape.search(data, model=model, proposer=lambda prompt: "Give the parity.")
    matrix = confusion_matrix(result.outcomes)
    assert result.test.score == 1
    assert sum(row[at] for at, row in enumerate(matrix.counts)) == result.test.n
