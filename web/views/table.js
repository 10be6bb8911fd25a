// Sorts a table by the column whose heading is pressed. Missing values go last in either direction.
(function () {
  'use strict';

  const collator = new Intl.Collator('en', { numeric: true });

  function sortKey(cell) {
    if (cell.classList.contains('missing')) return null;
    return 'number' in cell.dataset ? Number(cell.dataset.number) : cell.textContent;
  }

  function sortBy(table, heading) {
    const before = heading.getAttribute('aria-sort');
    const descending = before ? before === 'ascending' : heading.classList.contains('number');
    const body = table.tBodies[0];
    const rows = Array.from(body.rows, row => ({ row, key: sortKey(row.cells[heading.cellIndex]) }));

    rows.sort((a, b) => {
      if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
      const order = typeof a.key === 'number' ? a.key - b.key : collator.compare(a.key, b.key);
      return descending ? -order : order;
    });
    body.append(...rows.map(({ row }) => row));
    for (const other of heading.parentNode.cells) other.removeAttribute('aria-sort');
    heading.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
  }

  rigprof.views.table = table => {
    for (const heading of table.tHead.rows[0].cells) {
      const onclick = () => sortBy(table, heading);
      heading.append(rigprof.element('button', { onclick }, ...heading.childNodes));
    }
  };
})();
