for (const button of document.querySelectorAll("#leaderboard th button")) {
  button.addEventListener("click", () => {
    const header = button.closest("th");
    const body = header.closest("table").tBodies[0];
    const numeric = header.classList.contains("number");
    const was = header.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : numeric;
    const text = (row) => row.cells[header.cellIndex].textContent;
    const number = (row) => Number(row.cells[header.cellIndex].dataset.value ?? text(row));
    const compare = (a, b) =>
      numeric ? (number(a) || 0) - (number(b) || 0) : text(a).localeCompare(text(b));
    body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  });
}
