// What the page remembers. Each tab has its own copy, and a new tab starts from the latest one of any.

export function recall(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key));
  } catch {
    return null;
  }
}

/** False if the browser refuses: storage may be full or turned off. */
export function remember(key, value) {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
