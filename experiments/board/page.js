// Runs in Omniboard's page, and keeps its table up to date. preload.js defines LEADING_COLUMNS.
//
// Omniboard itself looks only for a higher count of runs, and then waits for a click. It has no
// interface for more, so this uses the state and methods of RunsTable, in its version 2.16.1.

const MILLISECONDS_BETWEEN_UPDATES = 2000;
const MILLISECONDS_UNTIL_LOADED = 100;
const OUR_ORDER = "experiments.columnOrder"; // in localStorage: the order that we last set
const NARROW_WIDTH = 110; // in pixels, for a number; Omniboard gives any column 150
const NARROW_COLUMNS = ["result", "seed", "kappa", "r2", "n_trees", "lr", "folder"];
const EDITABLE_COLUMNS = ["tags", "notes"]; // wanted even when empty

let lastAnswer = null;

keepUpToDate();

async function keepUpToDate() {
  const table = findTable();
  const isLoaded = table?.state.data && !table.state.isTableLoading;
  try {
    if (isLoaded && !isInUse(table)) {
      arrangeColumns(table);
      if (table.state.autoRefresh && !document.hidden) await updateRows(table);
    }
  } finally {
    setTimeout(keepUpToDate, isLoaded ? MILLISECONDS_BETWEEN_UPDATES : MILLISECONDS_UNTIL_LOADED);
  }
}

// The React component that draws the table, or undefined before there is one.
function findTable() {
  const element = document.querySelector(".table-wrapper") ?? {};
  const key = Object.keys(element).find((name) => name.startsWith("__reactInternalInstance"));
  let fiber = element[key];
  while (fiber && !fiber.stateNode?.loadPartialUpdates) fiber = fiber.return;
  return fiber?.stateNode;
}

// Omniboard knows a ticked, open or edited row by its position, so no row may move meanwhile.
function isInUse(table) {
  const { selectedRows, expandedRows, isSelectLoading } = table.state;
  const isTyping = document.activeElement.matches(
    ".table-wrapper textarea, .table-wrapper input[type=text]",
  );
  const isSavingTags = Object.values(isSelectLoading).includes(true);
  return selectedRows.size > 0 || expandedRows.size > 0 || isTyping || isSavingTags;
}

async function updateRows(table) {
  const shownRows = table.state.data;
  const nWanted = Math.max(shownRows.length, table._getInitialFetchSize());
  const query = table._buildRunsQuery(table.state.metricColumns, table.state.customColumns, nWanted);
  const [runs, { count }] = await Promise.all([
    ask(table, "Runs", query),
    ask(table, "Runs/count", { query: query.query }),
  ]);
  const answer = JSON.stringify([runs, count]);
  const isOvertaken = table.state.data !== shownRows || table.state.isTableLoading;
  if (isOvertaken || isInUse(table)) return;
  if (answer === lastAnswer && count === table.state.runsCount) return;
  lastAnswer = answer;

  const hasNoColumns = table.state.columnOrder.length === 0;
  if (hasNoColumns && runs.length > 0) {
    location.reload(); // Omniboard makes its columns from the runs that it finds on loading
    return;
  }
  const rows = table._parseRunsResponseData(runs, table.state.customColumns);
  const RowList = table.state.sortedData.constructor;
  table.setState({
    data: rows,
    sortedData: new RowList(rows, count, nWanted, table._fetchRunsRange),
    runsCount: count,
    newRunsCount: 0,
    newData: null,
  });
  table._refreshTableView();
  arrangeColumns(table);
}

async function ask(table, route, parameters) {
  const address = `${location.origin}${table.props.dbInfo.path}/api/v1/${route}`;
  const response = await fetch(`${address}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error(`${route}: ${response.status}`);
  return response.json();
}

// Puts first the leading columns that some row fills, unless the user has chosen another order.
function arrangeColumns(table) {
  const { columnOrder, columnWidths, dropdownOptions, data } = table.state;
  const ourLastOrder = localStorage.getItem(OUR_ORDER);
  const isUsersOrder = ourLastOrder !== null && ourLastOrder !== JSON.stringify(columnOrder);
  if (isUsersOrder || data.length === 0) return;

  const isFilled = (name) => data.some((row) => ![undefined, null, ""].includes(row[name]));
  const isWanted = (name) => isFilled(name) || EDITABLE_COLUMNS.includes(name);
  const leading = LEADING_COLUMNS.filter((name) => columnOrder.includes(name) && isWanted(name));
  const order = [...leading, ...columnOrder.filter((name) => !leading.includes(name))];
  if (JSON.stringify(order) === ourLastOrder) return;

  const widths = { ...columnWidths };
  if (ourLastOrder === null) {
    for (const name of NARROW_COLUMNS) widths[name] = NARROW_WIDTH;
  }
  // When a column is shown or hidden, the table takes its order from this menu.
  const position = (option) => order.indexOf(option.value);
  const options = [...dropdownOptions].sort((one, other) => position(one) - position(other));
  table.setState({ columnOrder: order, columnWidths: widths, dropdownOptions: options });
  table._refreshTableView(); // the table stores its state only at its next update
  localStorage.setItem(OUR_ORDER, JSON.stringify(order));
}
