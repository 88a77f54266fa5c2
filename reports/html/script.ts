/** Runs in the reader's browser. The page reads without it; it adds the filter, arrow keys and packed cases. */
export const SCRIPT = `
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rows = all('#cases > details');
const filter = document.getElementById('filter');

async function unpack(row) {
  const { pack, index } = row.dataset;
  const body = row.querySelector('.body');
  if (!pack || body.firstChild) return;
  try {
    const bytes = Uint8Array.from(atob(document.getElementById(pack).textContent), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
    body.innerHTML = (await new Response(stream).json())[index];
  } catch {
    body.textContent = 'This browser cannot unpack the details. They are also in run.json.';
  }
}

async function show(id) {
  const row = document.getElementById(id);
  if (!rows.includes(row)) return;
  row.hidden = false;
  await unpack(row);
  row.open = true;
  row.firstChild.focus({ preventScroll: true });
  row.scrollIntoView();
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(' ');
  for (const row of rows) {
    const text = row.firstChild.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  document.getElementById('shown').textContent = rows.filter((row) => !row.hidden).length + ' of ' + rows.length;
}

// A grid is one tab stop. The arrow keys move inside it, over any holes.
function addArrowKeys(grid) {
  const cells = all('tbody tr', grid).map((row) => all('td', row).map((cell) => cell.querySelector('a')));
  const links = cells.flat().filter(Boolean);
  let current = links.find((link) => link.matches('.bad')) ?? links[0];
  for (const link of links) link.tabIndex = link === current ? 0 : -1;
  // A grid too tall for its box opens at its first failure.
  const box = grid.parentElement;
  const depth = current.getBoundingClientRect().bottom - box.getBoundingClientRect().top;
  if (depth > box.clientHeight) box.scrollTop = depth - box.clientHeight / 2;
  grid.addEventListener('focusin', ({ target }) => {
    if (!links.includes(target)) return;
    current.tabIndex = -1;
    current = target;
    current.tabIndex = 0;
  });
  grid.addEventListener('keydown', (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    let row = cells.findIndex((inRow) => inRow.includes(current));
    let column = cells[row].indexOf(current);
    do [row, column] = [row + step[0], column + step[1]];
    while (cells[row]?.[column] === null);
    cells[row]?.[column]?.focus();
  });
}

function followLink(event) {
  const link = event.target.closest('a');
  if (link?.matches('.back')) {
    event.preventDefault();
    const cell = all('.grid a').find(({ hash }) => hash === '#' + link.closest('details').id);
    cell.focus({ preventScroll: true });
    cell.scrollIntoView({ block: 'center' });
  } else if (link && link.hash === location.hash) {
    show(link.hash.slice(1));
  }
}

all('.grid').forEach(addArrowKeys);
document.addEventListener('toggle', ({ target }) => target.open && unpack(target), true);
document.addEventListener('click', followLink);
addEventListener('hashchange', () => show(location.hash.slice(1)));
if (filter) {
  filter.parentElement.hidden = false;
  filter.addEventListener('input', applyFilter);
}
show(location.hash.slice(1));
`;
