export const CART = `// Prices are in cents.
exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);
exports.label = (amount) => {
  if (amount < 0) {
    return 'refund';
  }
  return amount.toFixed(2);
};
exports.refund = (order) => {
  // Never called.
  return -exports.total(order.items);
};
`;
export const CART_COVERAGE = { ran: [2, 3, 4, 7, 9], missed: [5, 11] };

export const TYPED = `interface Item {
  price: number;
}
export function total(items: Item[]): number {
  if (items.length === 0) {
    return 0;
  }
  return items[0].price as number;
}
`;
