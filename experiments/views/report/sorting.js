// A click on a table's heading sorts its rows by that column; a second click turns them round.

function sortKey(row, column) {
  const text = row.cells[column].textContent;
  const mean = text.split(/ ±| \(/)[0];  // as in "0.9 ± 0.1" or "0.9 (1 diverged)"
  const digits = mean.replace(/,(?=\d{3})/g, "");  // as in "10,975"
  return { row, text, number: text ? Number(digits) : NaN };
}

function compare(a, b, sign) {
  // Numbers come before text in either direction.
  if (isNaN(a.number) !== isNaN(b.number)) {
    return isNaN(a.number) ? 1 : -1;
  }
  return sign * (a.number - b.number || a.text.localeCompare(b.text));
}

function sortBy(heading) {
  const isRising = heading.ariaSort !== "ascending";
  for (const other of heading.parentElement.cells) {
    other.ariaSort = null;
  }
  heading.ariaSort = isRising ? "ascending" : "descending";

  const body = heading.closest("table").tBodies[0];
  const keys = [...body.rows].map((row) => sortKey(row, heading.cellIndex));
  keys.sort((a, b) => compare(a, b, isRising ? 1 : -1));
  for (const key of keys) {
    body.append(key.row);
  }
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
