// A table that sorts, filters and turns pages. Only the rows of one page are ever in the document.

const PAGE_SIZES = [15, 100, 1000];
const LONG_TEXT = 20; // characters
const COLLATOR = new Intl.Collator("en", { numeric: true });

// A column is a title, or {title, value, format, cell, help}. `value` is a field's name or a function of the row, and
// by default the row's item at the column's place. It is what sorts and, for a text that is not `searched: false`, filters.
function describeColumn(column, place, rows) {
  const { value = place, ...given } = typeof column === "string" ? { title: column } : column;
  const read = typeof value === "function" ? value : (row) => row[value];
  const plain = (row) => {
    const found = read(row);
    return found instanceof Node ? found.textContent : Number.isNaN(found) ? null : found;
  };
  const numeric = Boolean(given.format) || rows.some((row) => typeof read(row) === "number");
  const write = (found) => (given.format ?? (typeof found === "number" ? format.number : (same) => same ?? "–"))(found);
  return { cell: (row) => write(read(row)), ...given, plain, numeric };
}

// Only a long text may break within a word, or a narrow table would break every word.
function tableCell(column, row) {
  const cell = el("td", { "data-title": column.title }, column.cell(row));
  cell.className = column.numeric ? "numeric" : cell.textContent.length > LONG_TEXT ? "long" : "";
  return cell;
}

class DataTable extends Widget {
  #filter = "";
  #page = 0;
  #size;
  #order; // {title, descending}, once the reader has chosen one

  #matching(columns) {
    const wanted = this.#filter.trim().toLowerCase(), words = wanted.split(/\s+/);
    if (!wanted) return [this.spec.rows];
    const searched = columns.filter((column) => column.searched ?? !column.numeric), [exact, others] = [[], []];
    for (const row of this.spec.rows) {
      const texts = (searched.length ? searched : columns).map((column) => `${column.plain(row) ?? ""}`.toLowerCase());
      if (this.spec.keywords) texts.push(this.spec.keywords(row).toLowerCase());
      if (texts.includes(wanted)) exact.push(row);
      else if (words.every((word) => texts.some((one) => one.includes(word)))) others.push(row);
    }
    return [exact, others];
  }

  // Missing values come last in both directions.
  #sorted(rows, column, descending) {
    const compare = column.numeric ? (a, b) => (a > b) - (a < b) : COLLATOR.compare;
    return rows.map((row) => [column.plain(row), row])
      .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : descending ? compare(b, a) : compare(a, b)))
      .map(([, row]) => row);
  }

  #act(change) {
    return (event) => {
      change(event.target);
      this.draw();
    };
  }

  #heading(column, order) {
    const active = order?.title === column.title;
    const click = this.#act(() => {
      this.#order = { title: column.title, descending: active ? !order.descending : column.numeric };
      this.#page = 0;
    });
    return el("th", { scope: "col", class: column.numeric && "numeric", "aria-sort": active && (order.descending ? "descending" : "ascending") },
      this.spec.rows.length > 2 && !this.spec.fixed ? el("button", { type: "button", click }, column.title) : column.title);
  }

  #pager(count, size) {
    const last = Math.max(Math.ceil(count / size) - 1, 0), first = this.#page * size, all = this.spec.rows.length;
    // A disabled button would lose the focus.
    const turn = (label, symbol, to) => el("button", {
      type: "button", "aria-label": label, "aria-disabled": to < 0 || to > last || to === this.#page, click: this.#act(() => (this.#page = to)),
    }, symbol);
    const resize = this.#act((select) => ([this.#size, this.#page] = [+select.value, Math.floor(first / select.value)]));
    const sizes = [...new Set([size, this.spec.pageSize ?? size, ...PAGE_SIZES])].sort((a, b) => a - b);
    return el("div", { class: "pager" },
      el("span", { class: "muted" }, count ? `${format.count(first + 1)} to ${format.count(Math.min(first + size, count))} of ${format.count(count)}` : "No row matches",
        count < all && ` (${format.count(all)} in all)`),
      el("select", { "aria-label": "Rows on a page", change: resize }, sizes.map((value) => el("option", { value, selected: value === size }, `${value} a page`))),
      el("span", {}, turn("First page", "«", 0), turn("Previous page", "‹", this.#page - 1), turn("Next page", "›", this.#page + 1), turn("Last page", "»", last)));
  }

  draw() {
    const { rows, sort, descending, pageSize = PAGE_SIZES[0], empty = "Nothing to list.", key } = this.spec;
    if (!rows.length) return patch(this, note(empty));
    const columns = present(this.spec.columns).map((column, place) => describeColumn(column, place, rows));
    const order = this.#order ?? (sort && { title: sort, descending: descending ?? columns.find(({ title }) => title === sort).numeric });
    const by = columns.find(({ title }) => title === order?.title);
    const found = this.#matching(columns).flatMap((group) => (by ? this.#sorted(group, by, order.descending) : group));
    const size = this.#size ?? pageSize, long = rows.length > pageSize || this.#filter !== "";
    this.#page = Math.max(Math.min(this.#page, Math.ceil(found.length / size) - 1), 0);
    const line = (row) => el("tr", { key: key ? key(row) : columns[0].plain(row) }, columns.map((column) => tableCell(column, row)));
    const input = this.#act(({ value }) => ([this.#filter, this.#page] = [value, 0]));
    const explained = columns.filter((column) => column.help);
    patch(this,
      long && el("input", { type: "search", placeholder: `Filter ${plural(rows.length, "row")}`, "aria-label": "Filter", input }),
      el("table", {},
        el("thead", {}, el("tr", {}, columns.map((column) => this.#heading(column, order)))),
        el("tbody", {}, found.slice(this.#page * size, (this.#page + 1) * size).map(line))),
      long && this.#pager(found.length, size),
      explained.length > 0 && el("p", { class: "glossary" }, explained.map(({ title, help }) => [el("b", {}, `${title}: `), `${help} `])));
    // Where the columns do not fit, each row becomes a block of labelled figures.
    if (this.querySelector("table").offsetWidth > this.clientWidth + 1) this.classList.add("stacked");
  }
}
customElements.define("data-table", DataTable);

// Options: `sort` (a column's title), `descending`, `pageSize`, `empty` (what to say of no rows), and `key(row)`,
// which tells rows apart if their first column does not. `keywords(row)` is more text to filter by. A `fixed` table does not sort.
const table = (columns, rows, options = {}) => Widget.create("data-table", {}, { columns, rows, ...options });
