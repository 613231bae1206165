// The desk's keyboard and conveniences. Whatever has a data-key attribute is worked by that key.
'use strict';

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const controls = 'input:not([type=hidden]):not([type=radio]), input:checked, .choices:not(:has(:checked)) input, select, textarea, button';

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(document.documentElement.lang,
    { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
  for (const time of all('time')) {
    time.title = time.textContent;
    time.textContent = format.format(new Date(time.dateTime));
  }
  for (const tip of all('[data-at]')) tip.textContent = `${format.format(new Date(tip.dataset.at))}: ${tip.dataset.value}`;
}

function signInFromLink(form) {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.has('token')) return;
  history.replaceState(null, '', location.pathname + location.search);
  for (const input of all('input:not([type=hidden])', form)) input.value = link.get(input.name) ?? '';
  form.submit();
}

function setUpFilter(form) {
  form.addEventListener('change', () => form.submit());
  if (matchMedia('(max-width: 800px)').matches) form.parentElement.open = all('select', form).some(select => select.value);
}

function setUpRows(form) {
  const links = all('.rows a', form), boxes = all('[name=pick]:enabled', form), every = one('#all');
  const count = () => {
    const n = boxes.filter(box => box.checked).length;
    one('#picked').value = n;
    every.checked = n > 0 && n === boxes.length;
    every.indeterminate = n > 0 && n < boxes.length;
    for (const button of all('[name=action]', form)) button.disabled = n === 0;
  };
  form.addEventListener('change', ({ target }) => {
    if (target === every) for (const box of boxes) box.checked = every.checked;
    count();
  });
  addEventListener('pageshow', count);
  const row = () => document.activeElement.closest('.rows li');
  const move = by => links[row() ? links.indexOf(one('a', row())) + by : 0]?.focus();
  return { j: () => move(1), k: () => move(-1), x: () => row() && one('input', row()).click() };
}

function setUpTicket(form) {
  const values = () => JSON.stringify([...new FormData(form)].filter(([name]) => name !== 'note'));
  const first = values(), unsaved = 'changed' in form.dataset;
  const compare = () => form.toggleAttribute('data-changed', unsaved || values() !== first);
  form.addEventListener('input', compare);
  addEventListener('beforeunload', event => {
    if (values() !== first && !form.dataset.sent) event.preventDefault();
  });

  let added = 0;
  form.addEventListener('click', ({ target }) => {
    if (target.matches('.add')) {
      const blank = target.previousElementSibling, item = blank.content.firstElementChild.cloneNode(true);
      rename(item, blank.dataset.slot, `added${added++}`);
      blank.before(item);
      one(controls, item).focus();
    } else if (target.matches('.remove')) {
      one(':scope > .add', target.parentElement.parentElement).focus();
      target.parentElement.remove();
    }
    compare();
  });

  form.addEventListener('focusin', ({ target }) => {
    const path = target.closest('.fields > .field')?.dataset.path;
    for (const mark of all('mark')) mark.classList.toggle('lit', mark.dataset.path === path);
  });
  if (form.dataset.claim) {
    const renew = () => document.hidden ||
      fetch(form.dataset.claim, { method: 'POST', body: new URLSearchParams({ csrf: form.elements.csrf.value }) }).catch(() => {});
    setInterval(renew, 60_000);
    document.addEventListener('visibilitychange', renew);
  }

  const keys = {
    e() {
      const control = one(controls, one('.flagged', form) ?? form);
      control.focus();
      control.select?.();
    },
  };
  for (let digit = 1; digit <= 9; digit++) {
    keys[digit] = () => {
      const field = document.activeElement.closest('.choices') ?? one('[data-category]', form);
      const option = field && all('[type=radio], option:not([value=""])', field)[digit - 1];
      if (option?.matches('option')) option.selected = true;
      else if (option) { option.click(); option.focus(); }
      compare();
    };
  }
  return keys;
}

// rename gives a list's new item, and the blank items of any lists within it, a slot of its own.
function rename(root, from, to) {
  for (const element of all('*', root)) {
    for (const name of ['name', 'id', 'for']) {
      if (element.hasAttribute(name)) element.setAttribute(name, element.getAttribute(name).replace(from, to));
    }
    if (element.type === 'hidden' && element.value === from) element.value = to;
    if (element.content) rename(element.content, from, to);
  }
}

function listen(keys) {
  document.addEventListener('keydown', event => {
    if (event.isComposing || event.altKey) return;
    if (event.ctrlKey || event.metaKey) {
      if (event.key === 'Enter' && !event.repeat) one('#decide .primary')?.click();
      return;
    }
    if (event.key === 'Escape') return document.activeElement.blur();
    if (event.target.matches('textarea, select, input:not([type=radio], [type=checkbox])')) return;
    const key = event.key.toLowerCase(), target = all('[data-key]').find(element => element.dataset.key === key);
    if (!target && !Object.hasOwn(keys, key)) return;
    event.preventDefault();
    if (!target) keys[key]();
    else if (target.type === 'search') { target.focus(); target.select(); }
    else if (!event.repeat) target.click(); // a key that is held down must not decide ticket after ticket
  });

  // A second press while the first is on its way would be refused as stale.
  document.addEventListener('submit', event => {
    if (event.target.dataset.sent) event.preventDefault();
    event.target.dataset.sent = 'yes';
    setTimeout(() => delete event.target.dataset.sent, 3000);
  });
}

showLocalTimes();
if (one('#signin')) signInFromLink(one('#signin'));
if (one('#filter')) setUpFilter(one('#filter'));
listen(one('#bulk') ? setUpRows(one('#bulk')) : one('#decide') ? setUpTicket(one('#decide')) : {});
